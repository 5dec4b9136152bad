//! Whatever became of a record, what is read from it is what was written, or a first part of that.

use std::io::Read;

use faultgauge_record::*;
use proptest::collection::vec;
use proptest::prelude::*;

const MAGIC: &[u8] = b"faultgauge record\n";

fn entries() -> Vec<Entry> {
    let operation = |number: u16| Operation {
        planned: u64::from(number) * 1000,
        lag: 7,
        latency: 900 + u32::from(number),
        op: 0,
        bucket: Some(number % 3),
        outcome: Outcome::Failed,
        error: Some(0),
    };
    let batch = Entry::Operations(Operations {
        load: 0,
        errors: vec![ErrorKind {
            name: "Busy".into(),
            example: "try again".into(),
        }],
        items: (0..40).map(operation).collect(),
    });
    let phase = |at, phase| Entry::Event {
        at,
        event: Event::Phase(phase),
    };
    vec![
        phase(1, Phase::Running),
        batch.clone(),
        phase(2, Phase::Verifying),
        batch,
        phase(3, Phase::Done),
    ]
}

fn record(format: u32, entries: &[Entry]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::create(
        &mut bytes,
        &Header {
            format,
            ..Header::default()
        },
    )
    .unwrap();
    for block in entries.chunks(2) {
        block.iter().for_each(|entry| writer.append(entry).unwrap());
        writer.flush().unwrap();
    }
    bytes
}

/// The entries, and whether they ended in damage.
fn read(bytes: impl Read) -> (Vec<Entry>, bool) {
    let Ok((_, mut reader)) = Reader::open(bytes) else {
        return (Vec::new(), true);
    };
    (reader.entries().collect(), reader.damage().is_some())
}

fn frame(block: impl Read) -> Vec<u8> {
    let compressed = zstd::encode_all(block, 1).unwrap();
    [&(compressed.len() as u32).to_le_bytes(), &compressed[..]].concat()
}

#[test]
fn a_cut_at_any_byte_keeps_the_whole_blocks_before_it() {
    let (entries, bytes) = (entries(), record(RECORD_FORMAT, &entries()));
    let ends = [2, 4].map(|count| record(RECORD_FORMAT, &entries[..count]).len());
    for length in 0..bytes.len() {
        let whole = ends.iter().filter(|&&end| end <= length).count();
        assert_eq!(read(&bytes[..length]).0, entries[..2 * whole], "{length}");
    }
}

/// A few bits of a compressed block are unused. The checksum covers all that is read from it.
#[test]
fn a_change_to_any_bit_ends_the_reading_or_changes_nothing() {
    let (entries, bytes) = (entries(), record(RECORD_FORMAT, &entries()));
    let ends = [2, 4].map(|count| record(RECORD_FORMAT, &entries[..count]).len());
    for (place, bit) in (0..bytes.len()).flat_map(|place| (0..8).map(move |bit| (place, bit))) {
        let mut changed = bytes.clone();
        changed[place] ^= 1 << bit;
        let (found, _) = read(&changed[..]);
        let whole = ends.iter().filter(|&&end| end <= place).count();
        assert!(
            found == entries || found == entries[..2 * whole],
            "{place}.{bit}"
        );
    }
}

#[test]
fn zeros_and_blocks_past_the_limit_are_damage() {
    let start = record(RECORD_FORMAT, &[]);
    // These are empty batches, and the limit falls between two of them.
    let batches = [1, 0, 0, 0].repeat((16 << 20) + 1);
    for rest in [vec![0; 4], vec![0xff; 4], frame(&batches[..])] {
        let (_, mut reader) = Reader::open(start.chain(&rest[..])).unwrap();
        assert!(matches!(reader.next_entry(), Err(ReadError::Damaged(2))));
    }
    assert!(matches!(
        Reader::open(std::io::repeat(0)),
        Err(ReadError::NotARecord)
    ));
}

#[test]
fn a_newer_format_is_refused_and_an_added_field_is_not() {
    assert!(matches!(
        Reader::open(&record(RECORD_FORMAT + 1, &[])[..]),
        Err(ReadError::Newer(_))
    ));
    let mut header = serde_json::to_value(Header::default()).unwrap();
    header["added_later"] = true.into();
    assert!(Reader::open(MAGIC.chain(&frame(header.to_string().as_bytes())[..])).is_ok());
}

fn operation() -> impl Strategy<Value = Operation> {
    let outcome = prop::sample::select(&[Outcome::Ok, Outcome::Failed, Outcome::Unknown][..]);
    (
        0..u64::MAX / 2,
        any::<(u32, u32, u8, Option<u16>)>(),
        outcome,
    )
        .prop_map(|(planned, (lag, latency, op, bucket), outcome)| Operation {
            planned,
            lag,
            latency,
            op,
            bucket,
            outcome,
            error: None,
        })
}

proptest! {
    #[test]
    fn any_operations_read_back(items in vec(operation(), 0..20)) {
        let entries = vec![Entry::Operations(Operations { items, ..Operations::default() })];
        prop_assert_eq!(read(&record(RECORD_FORMAT, &entries)[..]), (entries, false));
    }

    #[test]
    fn nonsense_under_a_good_checksum_is_damage_or_is_a_record(
        block in vec(prop_oneof![4 => 0..3u8, 1 => Just(0xff), 1 => any::<u8>()], 1..60),
    ) {
        let (entries, is_damaged) = read(record(RECORD_FORMAT, &[]).chain(&frame(&block[..])[..]));
        prop_assert!(is_damaged || !entries.is_empty());
        prop_assert_eq!(read(&record(RECORD_FORMAT, &entries)[..]), (entries, false));
    }

    #[test]
    fn a_window_is_refused_or_reads_back(text in r"(a\.on|b\.end|\.\.|[0-9]{1,20}|ms|s|h|y|[+. é-]){0,7}") {
        if let Ok(window) = Window::try_from(text) {
            prop_assert_eq!(Window::try_from(window.to_string()), Ok(window));
        }
    }
}
