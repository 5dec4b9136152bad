//! CSV files as people save them.

use faultgauge_reports::trend::{CsvError, Settings, Table, read_csv, trend};
use proptest::prelude::*;

pub fn table(content: impl AsRef<[u8]>) -> Result<Table, CsvError> {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, content).unwrap();
    read_csv(file.path())
}

/// Twelve days, 8 to 19 March, with a step on the seventh.
fn file(header: &str, row: impl Fn(usize, &str) -> String, levels: [&str; 2]) -> String {
    let rows = (0..12).map(|day| row(day + 8, levels[day / 6]) + "\n");
    format!("{header}\n{}", String::from_iter(rows))
}

fn usual() -> String {
    let row = |day, value: &str| format!("2026-03-{day:02},{value},{day}e1");
    file("time,rate,commit", row, ["1200.5", "2400"])
}

fn assert_usual_step(content: impl AsRef<[u8]>) {
    let shown = String::from_utf8_lossy(content.as_ref()).into_owned();
    let table = table(content).unwrap_or_else(|error| panic!("{error} in {shown}"));
    let trend = trend(&[table], Settings::default());
    let found = trend
        .changes
        .iter()
        .map(|c| (&*c.metric, c.index, c.before.mean.0, c.after.mean.0));
    assert_eq!(
        Vec::from_iter(found),
        [("rate", 6, 1200.5, 2400.0)],
        "{shown}"
    );
}

#[test]
fn the_way_that_a_file_was_saved_changes_nothing() {
    let usual = usual();
    let utf16 = format!("\u{feff}{}", usual.replace(',', "\t"));
    assert_usual_step(Vec::from_iter(
        utf16.encode_utf16().flat_map(u16::to_le_bytes),
    ));
    assert_usual_step([b"Caf\xe9\n", usual.as_bytes()].concat());
    let spaced = usual.replace("2400", "2\u{a0}400");
    assert_usual_step(Vec::from_iter(spaced.chars().map(|c| c as u8)));
    let mut newest_first: Vec<&str> = usual.lines().collect();
    newest_first[1..].reverse();
    for variant in [
        format!("\u{feff}{usual}"),
        format!("Nightly results,,\n\n{usual}"),
        usual.replace('\n', "\r\n"),
        usual.replace('\n', "\r"),
        usual.replace('\n', ",,\n\n,,\n"),
        usual.replace(',', " , ").replace("time", "Time"),
        usual
            .replace(',', ";")
            .replace("1200.5", "1.200,5")
            .replace("2400", "2.400"),
        usual
            .replace("1200.5", "\"1,200.5\"")
            .replace("2400", "\"2,400\""),
        usual
            .replacen("1200.5", "", 1)
            .replacen("2400", "2.4E+03", 1),
        usual.replacen("1200.5", "N/A", 2),
        newest_first.join("\n"),
    ] {
        assert_usual_step(variant);
    }
}

#[test]
fn times_may_be_spelled_in_many_ways() {
    for spelling in [
        "2026-03-DAYT02:00:00Z",
        "2026-03-DAY 02:00:00.5 +0100",
        "2026.03.DAY 2:00:00 +01:00",
        "DAY/03/2026",
        "3/DAY/26 2:00 PM",
        "DAY.03.2026",
        "DAY-Mar-26",
        "\"March DAY, 2026\"",
        "DAY00000000",
    ] {
        let row = |day: usize, value: &str| {
            format!("{},{value}", spelling.replace("DAY", &day.to_string()))
        };
        assert_usual_step(file("time,rate", row, ["1200.5", "2400"]));
    }
}

#[test]
fn commits_and_words_are_labels_and_stay_text() {
    let row = |day, value: &str| format!("{day},{value},{day}e1,{day}f,\"by\n\x1b[2J\"");
    let table = table(file(
        "time,time to commit,commit,git sha,note",
        row,
        ["1", "2"],
    ))
    .unwrap();
    let text = trend(&[table], Settings::default()).text();
    assert!(
        text.contains(
            "commit: 13e1 -> 14e1\n  git sha: 13f -> 14f\n  note: by \u{fffd}[2J on both"
        ),
        "{text}"
    );
    assert!(text.ends_with("1 change in time to commit.\n"), "{text}");
}

#[test]
fn what_cannot_be_read_for_certain_is_refused_with_its_line() {
    for (content, message) in [
        ("", "line 1: there is no header"),
        ("night,rate\n1,2\n", "line 1: there is no header"),
        ("time,rate\n", "line 1: no row follows"),
        (
            "time,rate,rate\n1,2,3\n",
            "line 1: two columns are called `rate`",
        ),
        ("t\0i\0m\0e\0", "line 1: this is not plain text"),
        ("time,note\n1,slow\n", "line 1: no column holds numbers"),
        (
            "time,rate\r\n1,2\r\n\r\n\r\n2,oops\r\n",
            "line 5: `oops` in column `rate` is not a number",
        ),
        (
            "time,rate\n1,12 ms\n",
            "line 2: `12 ms` in column `rate` is not a number",
        ),
        ("time,rate\n1,2\n2,inf\n", "line 3: `inf` in column"),
        (
            "time,rate\n1,2,5\n",
            "line 2: it has 3 cells and the header has 2",
        ),
        (
            "time;rate\n1;1.234\n",
            "line 2: `1.234` in column `rate` could be 1.234 or 1234",
        ),
        (
            "time,rate\n2026-03-01,1\nTotal,1\n",
            "line 3: `Total` is not a time",
        ),
        ("time,rate\n2026-03-01,1\n,1\n", "line 3: the time is empty"),
        (
            "time,rate\n01/02/2026,1\n02/01/2026,1\n",
            "could begin with the day or with the month",
        ),
    ] {
        let error = table(content).unwrap_err().to_string();
        assert!(
            error.contains(".csv, line ") && error.contains(message),
            "{error}"
        );
    }
    let wide = String::from_iter((0..2000).map(|column| format!(",m{column}")));
    let error = table(format!("time{wide}\n{}", "1\n".repeat(9999)))
        .unwrap_err()
        .to_string();
    assert!(error.contains("line 1001: the limit is"), "{error}");
    assert!(matches!(
        read_csv("/dev/zero".as_ref()),
        Err(CsvError::TooLarge(_))
    ));
}

proptest! {
    #[test]
    fn a_damaged_file_gives_a_trend_or_names_one_of_its_lines(
        edits in prop::collection::vec((0..250_usize, prop::sample::select(&b",;.\"\n\r-e9 \xff\0"[..])), 1..6),
    ) {
        let mut bytes = usual().into_bytes();
        for (place, byte) in edits {
            bytes[place] = byte;
        }
        match table(&bytes) {
            Ok(table) => prop_assert!(trend(&[table], Settings::default()).changes.iter().all(|c| c.index < 18)),
            Err(error) => prop_assert!(matches!(error, CsvError::Content { line: 1..=18, .. }), "{error}"),
        }
    }
}
