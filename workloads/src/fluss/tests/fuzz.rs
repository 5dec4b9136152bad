//! What a server sends, damaged at random.

use bytes::{Buf, BytesMut};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use prost::Message;

use super::data;
use crate::DataSet;
use crate::fluss::layout::Layout;
use crate::fluss::proto::*;
use crate::fluss::topology::Topology;
use crate::fluss::{self, frames, rows};

fn frame(id: i32, body: &[u8]) -> Vec<u8> {
    let length = (5 + body.len() as u32).to_be_bytes();
    [&length[..], &[0], &id.to_be_bytes(), body].concat()
}

/// Up to the first frame that ends the connection.
fn responses(bytes: &[u8], chunk_bytes: usize) -> Vec<(i32, Option<Vec<u8>>)> {
    let (mut input, mut all) = (BytesMut::new(), Vec::new());
    for chunk in bytes.chunks(chunk_bytes) {
        input.extend_from_slice(chunk);
        while let Some(response) = frames::take_response(&mut input).transpose() {
            let Ok(response) = response else { return all };
            all.push((response.id, response.result.ok().map(Vec::from)));
        }
    }
    all
}

fn damaged(mut bytes: Vec<u8>, changes: Vec<(Index, u8)>) -> Vec<u8> {
    for (at, byte) in changes {
        *at.get_mut(&mut bytes) = byte;
    }
    bytes
}

proptest! {
    #[test]
    fn frames_do_not_depend_on_how_they_arrive(
        sent in vec((any::<i32>(), vec(any::<u8>(), 0..12)), 1..4),
        changes in vec((any::<Index>(), prop_oneof![0..6u8, any::<u8>()]), 0..3),
        chunk_bytes in 1..20usize,
    ) {
        let bytes: Vec<u8> = sent.iter().flat_map(|(id, body)| frame(*id, body)).collect();
        let whole = Vec::from_iter(sent.into_iter().map(|(id, body)| (id, Some(body))));
        prop_assert_eq!(responses(&bytes, chunk_bytes), whole);
        let bytes = damaged(bytes, changes);
        prop_assert_eq!(responses(&bytes, chunk_bytes), responses(&bytes, bytes.len()));
    }

    #[test]
    fn requests_do_not_depend_on_how_much_a_write_takes(parts in vec((vec(any::<u8>(), 0..9), vec(any::<u8>(), 0..9)), 1..4), most in 1..40usize) {
        let (mut outgoing, mut expected, mut written) = (frames::Outgoing::default(), Vec::new(), Vec::new());
        for (body, records) in parts {
            let length = (8 + body.len() + records.len()) as u8;
            expected.extend([&[0, 0, 0, length, 3, 0xf8, 0, 0, 0, 0, 0, 7], &body[..], &records].concat());
            outgoing.push(7, fluss::proto::Message { api: Api::PutKv, body, records });
        }
        while outgoing.has_remaining() {
            let mut slices = [std::io::IoSlice::new(&[]); 3];
            let count = outgoing.chunks_vectored(&mut slices);
            let taken = Vec::from_iter(slices[..count].iter().flat_map(|it| it.iter().copied()).take(most));
            outgoing.advance(taken.len());
            written.extend(taken);
        }
        prop_assert_eq!(written, expected);
    }

    #[test]
    fn a_row_comes_back_as_it_was_written_or_not_at_all(key: u64, value in vec(any::<u8>(), 0..200), end: Index) {
        let mut batch = rows::Batch::with_capacity(0);
        batch.push((Layout::Plain, key), (value.len(), |it| it.extend(&value)), None);
        // A server stores the schema's id, and what follows the batch's header, the length and the key.
        let row = batch.finish(1).split_off(33 + Layout::Plain.key(key).len());
        let stored = [&[1, 0], &row[..]].concat();
        prop_assert_eq!(rows::value_of(&stored), Some(&value[..]));
        prop_assert_eq!(rows::value_of(&stored[..end.index(stored.len())]), None);
    }

    #[test]
    fn a_damaged_lookup_answers_for_every_key_or_for_none(changes in vec(any::<(Index, u8)>(), 0..4)) {
        let values = [Some(b"\x01\0\0\xac\x02\x02hi"[..].into()), None].map(|row| LookupValue { row });
        let buckets = vec![LookupResult { values: values.into(), ..Default::default() }];
        let body = damaged(LookupResponse { buckets }.encode_to_vec(), changes);
        let lookup = fluss::data::Lookup { keys: vec![300, 1], by_prefix: false };
        if let Ok(values) = lookup.values(body.into(), &crate::schema::tests::load()) {
            prop_assert_eq!(values.len(), 2);
        }
    }

    #[test]
    fn no_metadata_routes_a_bucket_to_another(told in vec((0..2i64, prop_oneof![-3..5, any::<i32>()], any::<Option<i32>>()), 0..6)) {
        let data = DataSet { buckets: 2, partitions: Some(vec!["0".into(), "1".into()]), ..data() };
        let partition = |(partition, id, leader_epoch): (i64, _, _)| PartitionMetadata {
            name: partition.to_string(),
            id: partition,
            buckets: vec![BucketMetadata { id, leader: Some(0), replicas: vec![0], leader_epoch }],
        };
        let answer = MetadataResponse {
            coordinator: None,
            tablet_servers: vec![ServerNode::default()],
            tables: vec![TableMetadata::default()],
            partitions: told.into_iter().map(partition).collect(),
        };
        let mut topology = Topology::default();
        topology.learn(answer, Some(&data));
        for index in 0..4u16 {
            if let Ok(route) = topology.route(Some(index)) {
                prop_assert_eq!((route.partition_id, route.bucket_id), (Some(i64::from(index / 2)), i32::from(index % 2)));
            }
        }
    }
}
