//! Turns the log of an early Jepsen test into JSON Lines. The benchmark uses this too.

/// A line is `INFO  jepsen.util - 2 :invoke :cas [3 0]`.
pub fn to_json_lines(log: &str) -> String {
    let convert = |line: &str| {
        let words: Vec<_> = line.split_whitespace().skip(3).collect();
        let [process, kind, f] = [0, 1, 2].map(|i| words[i].trim_start_matches(':'));
        let value = match words[3..].join(",").as_str() {
            "nil" => "null".to_owned(),
            error if error.starts_with(':') => format!("{error:?}"),
            value => value.to_owned(),
        };
        format!(r#"{{"process":{process},"type":"{kind}","f":"{f}","value":{value}}}"#) + "\n"
    };
    log.lines().map(convert).collect()
}
