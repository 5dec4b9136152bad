//! The format itself is held against a real ZooKeeper's own counts by the tests on real servers.

use std::fs;
use std::sync::Mutex;

use faultgauge_record::{Clock, Operations};

use super::*;

fn buffer(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as i32).to_be_bytes(), bytes].concat()
}

fn frame(zxid: u64, kind: i32, body: &[u8]) -> Vec<u8> {
    let header = [
        &0xabu64.to_be_bytes()[..],
        &[0; 4],
        &zxid.to_be_bytes(),
        &[0; 8],
        &kind.to_be_bytes(),
    ];
    let transaction = [&header.concat(), body].concat();
    let checksum = u64::from(adler2::adler32_slice(&transaction)).to_be_bytes();
    [&checksum[..], &buffer(&transaction), b"B"].concat()
}

fn path_and_data(path: &str) -> Vec<u8> {
    [buffer(path.as_bytes()), buffer(b"{}")].concat()
}

fn set(zxid: u64, path: &str) -> Vec<u8> {
    frame(zxid, 5, &path_and_data(path))
}

#[derive(Default)]
struct Written(Mutex<Vec<(String, u64, bool)>>);

impl Sink for Written {
    fn clock(&self) -> Clock {
        Clock::start()
    }

    fn event(&self, event: Event) {
        if let Event::MetadataWritten(writes) = event {
            assert!(writes.iter().all(|it| it.session == "ab"));
            let writes = writes
                .into_iter()
                .map(|it| (it.pattern, it.writes, it.batched));
            self.0.lock().unwrap().extend(writes);
        }
    }

    fn operations(&self, _: Operations) {}
}

struct Ensemble {
    folder: tempfile::TempDir,
    written: Arc<Written>,
    log: TransactionLog,
}

impl Ensemble {
    fn new() -> Self {
        let written = Arc::new(Written::default());
        Self {
            folder: tempfile::tempdir().unwrap(),
            log: TransactionLog::new(&["tables".to_owned()], None, written.clone()),
            written,
        }
    }

    fn write(&self, server: &str, first: u64, frames: &[Vec<u8>]) {
        let folder = self.folder.path().join(server).join("version-2");
        fs::create_dir_all(&folder).unwrap();
        let file = [vec![0; 16], frames.concat(), vec![0; 100]].concat();
        fs::write(folder.join(format!("log.{first:x}")), file).unwrap();
    }

    fn total(&mut self, server: &str, applied: u64) -> Option<f64> {
        let (data, srvr) = (
            self.folder.path().join(server),
            format!("Zxid: {applied:#x}\n"),
        );
        Some(self.log.read(server, &data, &srvr).ok()?.samples[0].value)
    }
}

#[test]
fn writes_are_counted_by_pattern_and_by_whether_they_shared_a_transaction() {
    let mut ensemble = Ensemble::new();
    let part = |kind: i32, body: Vec<u8>| [kind.to_be_bytes().to_vec(), buffer(&body)].concat();
    let multi = [
        3i32.to_be_bytes().to_vec(),
        part(13, buffer(b"/z2/checked")),
        part(5, path_and_data("/z2/tables/tables/state")),
        part(1, path_and_data("/z2/tables/eu/state")),
    ];
    let ephemerals = [1i32.to_be_bytes().to_vec(), buffer(b"/z2/ids/3")].concat();
    let frames = [
        frame(1, -10, &[0; 4]),
        frame(2, 14, &multi.concat()),
        set(3, "/z2/tables/t/state"),
        frame(4, -1, &[0; 4]),
        frame(5, -11, &ephemerals),
    ];
    ensemble.write("a", 1, &frames);
    assert_eq!(ensemble.total("a", 5), Some(4.0));
    let expected = [
        ("/z2/tables/*/state", 2, true),
        ("/z2/tables/*/state", 1, false),
        ("/z2/ids/*", 1, false),
    ];
    assert_eq!(
        *ensemble.written.0.lock().unwrap(),
        expected.map(|(a, b, c)| (a.to_owned(), b, c))
    );
}

#[test]
fn a_write_counts_once_it_is_whole_and_applied_and_once_only_across_files_and_servers() {
    let (mut ensemble, epoch) = (Ensemble::new(), 1 << 32);
    let mut torn = set(2, "/b");
    torn.truncate(30);
    ensemble.write("a", 1, &[set(1, "/a"), torn]);
    assert_eq!(ensemble.total("a", 2), Some(1.0));
    ensemble.write(
        "a",
        1,
        &[set(1, "/a"), set(2, "/b"), set(3, "/never-committed")],
    );
    assert_eq!(ensemble.total("a", 2), Some(2.0));

    ensemble.write("b", 1, &[set(1, "/a"), set(2, "/b")]);
    assert_eq!(ensemble.total("b", epoch), Some(2.0));
    ensemble.write(
        "b",
        epoch + 1,
        &[set(epoch + 1, "/c"), set(epoch + 2, "/d")],
    );
    assert_eq!(ensemble.total("b", epoch + 1), Some(3.0));
    assert_eq!(ensemble.total("a", 2), None);

    ensemble.write("c", epoch + 3, &[set(epoch + 3, "/after-a-snapshot")]);
    assert_eq!(ensemble.total("c", epoch + 3), None);
    assert_eq!(ensemble.total("b", epoch + 2), Some(4.0));
    assert_eq!(ensemble.total("c", epoch + 3), Some(5.0));
}
