//! Holds packets back in user space, since not every kernel has netem.
//!
//! A rule on the receiver's interface turns the fault's packets into one end of a spare veth pair.
//! A thread reads them at the other end and, when they are due, writes them back, so that they
//! arrive after all. Other traffic never leaves the kernel, and a fault begins and ends without
//! losing a packet. Overlapping faults share a host's relay, and a packet passes each in turn.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nix::libc;
use nix::net::if_::if_nametoindex;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::{
    AddressFamily, LinkAddr, MsgFlags, SockFlag, SockType, SockaddrLike, bind, recv, send,
    setsockopt, socket, sockopt,
};
use tokio::sync::OnceCell;

use super::flows::{End, Flow, Flows, Hook};
use super::{FaultError, Injection};
use crate::lab::network::Host;
use crate::lab::node::Extension;

/// The kernel's note on segments and checksums, which comes before each frame and must stay with it.
const NOTE_BYTES: usize = 10;
const ETHERNET_BYTES: usize = 14;
const LARGEST_FRAME: usize = 1 << 17;
/// Beyond this, a lane drops packets in place of holding them.
const MOST_BYTES_HELD: usize = 256 << 20;
/// The thread is not told when a closing lane hands packets on to another.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Given when a packet of so many bytes is sent, says when it arrives, if at all.
pub(super) type Link = Box<dyn FnMut(Instant, usize) -> Option<Instant> + Send>;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub packets: u64,
    pub bytes: u64,
    pub dropped: u64,
}

/// One step's part in one host's relay.
struct Lane {
    step: String,
    /// Each flow, and when the last of its packets arrives.
    flows: Vec<(Flow, Instant)>,
    link: Link,
    tally: Tally,
    bytes_held: usize,
    /// By when each is due here, and then by arrival.
    held: BTreeMap<(Instant, u64), Vec<u8>>,
}

/// A host's relay, once a fault has needed one.
#[derive(Default)]
struct Slot(OnceCell<Arc<Relay>>);

impl Extension for Slot {}

struct Relay {
    socket: OwnedFd,
    lanes: Mutex<Vec<Lane>>,
}

/// Sends the flows through a new `link` to each receiver, for as long as the step holds.
/// Returns the tally of each receiver that got anything.
pub(super) async fn hold<'a>(
    injection: &Injection<'_>,
    flows: &Flows<'a>,
    mut link: impl FnMut() -> Link,
) -> Result<Vec<(&'a str, Tally)>, FaultError> {
    let mut relays = Vec::new();
    for (receiver, (host, flows)) in &flows.0 {
        let slot = host.extensions.get::<Slot>();
        let relay = Arc::clone(
            slot.0
                .get_or_try_init(|| Relay::start(receiver, host))
                .await?,
        );
        relay.lanes().push(Lane {
            step: injection.step.to_owned(),
            flows: flows
                .iter()
                .map(|flow| (flow.clone(), Instant::now()))
                .collect(),
            link: link(),
            tally: Tally::default(),
            bytes_held: 0,
            held: BTreeMap::new(),
        });
        relays.push((*receiver, relay));
    }
    let turn_aside = |flow: &Flow| format!("meta protocol ip {flow} fwd to relay0");
    let has_passed = |lane: &Lane| lane.step == injection.step && lane.tally.packets > 0;
    let has_struck = || (relays.iter()).any(|(_, relay)| relay.lanes().iter().any(has_passed));
    flows
        .hold(injection, &[(Hook::Wire, &turn_aside)], |_| has_struck())
        .await?;
    let tallies = relays
        .into_iter()
        .map(|(receiver, relay)| (receiver, relay.close_lane(injection.step)));
    Ok(tallies.filter(|(_, tally)| tally.packets > 0).collect())
}

impl Relay {
    async fn start(name: &str, host: &Host) -> Result<Arc<Self>, FaultError> {
        let pair = format!(
            "link add relay0 address {} type veth peer name relay1\nlink set relay0 up\nlink set relay1 up",
            host.mac
        );
        host.run("ip", &["-batch", "-"], &pair).await?;
        let failed = |cause| FaultError::Io {
            what: "relay the packets",
            node: name.to_owned(),
            cause,
        };
        let relay = Arc::new(Self {
            socket: host.inside(open_socket).map_err(failed)?,
            lanes: Mutex::default(),
        });
        let own = Arc::clone(&relay);
        std::thread::Builder::new()
            .name("relay".to_owned())
            .spawn(move || own.serve())
            .map_err(failed)?;
        Ok(relay)
    }

    fn lanes(&self) -> MutexGuard<'_, Vec<Lane>> {
        self.lanes.lock().expect("no holder panics")
    }

    /// What the lane still holds moves on at once.
    fn close_lane(&self, step: &str) -> Tally {
        let mut lanes = self.lanes();
        let index = lanes
            .iter()
            .position(|lane| lane.step == step)
            .expect("the step opened it");
        let lane = lanes.remove(index);
        for frame in lane.held.into_values() {
            self.pass(&mut lanes[index..], Instant::now(), frame);
        }
        lane.tally
    }

    /// Runs for as long as the lab does.
    fn serve(&self) {
        let mut buffer = vec![0; LARGEST_FRAME];
        loop {
            let wait = self.release_due().map_or(LOOK_EVERY, |due| {
                due.saturating_duration_since(Instant::now())
                    .min(LOOK_EVERY)
            });
            let mut readable = [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)];
            let _ = ppoll(&mut readable, Some(wait.into()), None);
            if let Ok(length) = recv(self.socket.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT) {
                self.pass(&mut self.lanes(), Instant::now(), buffer[..length].to_vec());
            }
        }
    }

    /// Returns when the next packet is due.
    fn release_due(&self) -> Option<Instant> {
        let mut lanes = self.lanes();
        for index in 0..lanes.len() {
            while let Some(first) = lanes[index].held.first_entry()
                && first.key().0 <= Instant::now()
            {
                let ((due, _), frame) = first.remove_entry();
                lanes[index].bytes_held -= frame.len();
                self.pass(&mut lanes[index + 1..], due, frame);
            }
        }
        lanes
            .iter()
            .filter_map(|lane| Some(lane.held.first_key_value()?.0.0))
            .min()
    }

    /// Hands the frame to the first of these lanes that wants it, or else to the host.
    fn pass(&self, lanes: &mut [Lane], sent: Instant, frame: Vec<u8>) {
        let packet = frame.get(NOTE_BYTES..).unwrap_or_default();
        for lane in lanes {
            let Some((_, last)) = lane
                .flows
                .iter_mut()
                .find(|(flow, _)| carries(flow, packet))
            else {
                continue;
            };
            let has_room = lane.bytes_held < MOST_BYTES_HELD;
            let Some(due) = has_room.then(|| (lane.link)(sent, packet.len())).flatten() else {
                lane.tally.dropped += 1;
                return;
            };
            *last = due.max(*last);
            lane.tally.packets += 1;
            lane.tally.bytes += packet.len() as u64;
            lane.bytes_held += frame.len();
            lane.held.insert((*last, lane.tally.packets), frame);
            return;
        }
        // A frame that the host cannot take is lost, as on any network.
        let _ = send(self.socket.as_raw_fd(), &frame, MsgFlags::empty());
    }
}

/// Whether this Ethernet frame, which holds an IPv4 packet, is part of the flow.
fn carries(flow: &Flow, frame: &[u8]) -> bool {
    let port_at = |offset: usize| {
        let ip = frame.get(ETHERNET_BYTES..)?;
        let tcp = ip.get(usize::from(ip.first()? & 0xf) * 4..)?;
        let port = u16::from_be_bytes(tcp.get(offset..offset + 2)?.try_into().ok()?);
        (i32::from(*ip.get(9)?) == libc::IPPROTO_TCP).then_some(port)
    };
    let sender = flow
        .mac
        .split(':')
        .filter_map(|byte| u8::from_str_radix(byte, 16).ok());
    frame.iter().copied().skip(6).take(6).eq(sender)
        && match flow.port() {
            Some((End::From, port)) => port_at(0) == Some(port),
            Some((End::To, port)) => port_at(2) == Some(port),
            None => true,
        }
}

fn open_socket() -> io::Result<OwnedFd> {
    // Packets come in on an interface that no route to their sender uses.
    for interface in ["all", "relay0"] {
        std::fs::write(
            format!("/proc/sys/net/ipv4/conf/{interface}/rp_filter"),
            "0",
        )?;
    }
    let socket = socket(
        AddressFamily::Packet,
        SockType::Raw,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    setsockopt(&socket, sockopt::RcvBuf, &(32 << 20))?;
    let place = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: (libc::ETH_P_IP as u16).to_be(),
        sll_ifindex: if_nametoindex("relay1")? as i32,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    let on: libc::c_int = 1;
    // SAFETY: each pointer is to a live value of the length that goes with it.
    let (noted, place) = unsafe {
        (
            libc::setsockopt(
                socket.as_raw_fd(),
                libc::SOL_PACKET,
                libc::PACKET_VNET_HDR,
                (&raw const on).cast(),
                size_of_val(&on) as u32,
            ),
            LinkAddr::from_raw((&raw const place).cast(), Some(size_of_val(&place) as u32)),
        )
    };
    nix::errno::Errno::result(noted)?;
    bind(socket.as_raw_fd(), &place.expect("it is a link's address"))?;
    Ok(socket)
}
