//! Answers DNS queries over UDP from the zone. It asks no other server.

use std::net::UdpSocket;
use std::sync::Mutex;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use super::Zone;
use crate::lab::network;

const LONGEST_QUERY_BYTES: usize = 4096;

pub(super) fn serve(socket: &UdpSocket, zone: &Mutex<Zone>, cache_seconds: u32) -> ! {
    let mut query = [0; LONGEST_QUERY_BYTES];
    loop {
        let Ok((length, asker)) = socket.recv_from(&mut query) else {
            continue;
        };
        let reply = reply_to(
            &query[..length],
            &mut zone.lock().expect("no holder panics"),
            cache_seconds,
            asker.ip() == network::address(network::OBSERVER),
        );
        if let Some(reply) = reply {
            // The asker may have gone, or be cut off.
            let _ = socket.send_to(&reply, asker);
        }
    }
}

/// `None` for anything but a query with one question. An observer is told the truth, and is not counted.
fn reply_to(
    query: &[u8],
    zone: &mut Zone,
    cache_seconds: u32,
    is_observer: bool,
) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let ([question], false) = (&query.questions[..], query.has_flags(PacketFlag::RESPONSE)) else {
        return None;
    };
    let mut reply = Packet::new_reply(query.id());
    // glibc takes an empty answer without these for a referral, and asks again.
    reply.set_flags(PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    let name = question.qname.to_string().to_ascii_lowercase();
    let truth = zone.actual(&name).filter(|_| is_observer);
    if truth.is_none() && !zone.has(&name) {
        *reply.rcode_mut() = RCODE::NameError;
    }
    if question.qtype == QTYPE::TYPE(TYPE::A)
        && let Some(address) = truth.or_else(|| zone.resolve(&name))
    {
        let (owner, data) = (question.qname.clone(), RData::A(address.into()));
        reply
            .answers
            .push(ResourceRecord::new(owner, CLASS::IN, cache_seconds, data));
    }
    reply.build_bytes_vec().ok()
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use proptest::prelude::*;

    use super::*;

    /// The question `A.test`, as RFC 1035 lays it out.
    fn query(kind: u8) -> Vec<u8> {
        let header = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00";
        [&header[..], b"\x01A\x04test\x00\x00", &[kind], b"\x00\x01"].concat()
    }

    fn ask(name: &str, query: &[u8]) -> Option<Vec<u8>> {
        let record = (name.to_owned(), Ipv4Addr::new(127, 77, 0, 9));
        reply_to(query, &mut Zone::new([record].into_iter()), 3, false)
    }

    #[test]
    fn a_name_has_one_address_and_no_other_record() {
        // The response code, and the number of answers.
        let outcome = |reply: &[u8]| (reply[3] & 15, reply[7]);
        let found = ask("a.test", &query(1)).unwrap();
        assert_eq!((&found[..2], outcome(&found)), (&b"\x12\x34"[..], (0, 1)));
        assert!(found.ends_with(&[0, 0, 0, 3, 0, 4, 127, 77, 0, 9]));
        assert_eq!(outcome(&ask("a.test", &query(28)).unwrap()), (0, 0));
        assert_eq!(outcome(&ask("b.test", &query(1)).unwrap()), (3, 0));
    }

    #[test]
    fn a_broken_query_or_a_reply_gets_no_answer() {
        let whole = query(1);
        assert!((0..whole.len()).all(|length| ask("a.test", &whole[..length]).is_none()));
        assert_eq!(ask("a.test", &ask("a.test", &whole).unwrap()), None);
    }

    proptest! {
        #[test]
        fn a_damaged_query_gets_its_own_reply_or_none(
            changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
            records in any::<[bool; 3]>(),
            (kind, data) in (0..70u8, prop::collection::vec(prop_oneof![0..4u8, any::<u8>()], 0..24)),
        ) {
            let mut query = query(1);
            for section in (0..3).filter(|section| records[*section]) {
                query[7 + 2 * section] = 1;
                query.extend([0, 0, kind, 0, 1, 0, 0, 0, 0, 0, data.len() as u8]);
                query.extend(&data);
            }
            for (at, byte) in changes {
                *at.get_mut(&mut query) = byte;
            }
            if let Some(reply) = ask("a.test", &query) {
                prop_assert_eq!((&reply[..2], reply[2] >> 7), (&query[..2], 1));
            }
        }
    }
}
