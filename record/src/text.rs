//! Makes text from users and servers fit to keep and to show.

/// One line that can neither steer a terminal nor break an XML parser.
pub fn plain(text: &str) -> String {
    text.chars().map(harmless).collect()
}

/// As [`plain`], but line feeds stay.
pub fn plain_lines(text: &str) -> String {
    let keeping_lines = |c| if c == '\n' { c } else { harmless(c) };
    text.chars().map(keeping_lines).collect()
}

/// One character for another, so that a mark under a quoted line stays in its place.
fn harmless(c: char) -> char {
    match c {
        '\n' | '\r' | '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        c if c.is_control() => '\u{fffd}',
        c => c,
    }
}

/// At most `limit` characters, the last of which says so when the text was longer.
pub fn clipped(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    let kept = text.chars().take(limit.saturating_sub(1));
    kept.chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_form_for_lines_keeps_a_line_feed() {
        let text = "a\tb\x1b[2J\r\n\u{202e}é";
        assert_eq!(plain(text), "a b\u{fffd}[2J  \u{fffd}é");
        assert_eq!(plain_lines(text), "a b\u{fffd}[2J \n\u{fffd}é");
    }

    #[test]
    fn clipping_counts_characters_and_marks_a_cut() {
        assert_eq!([clipped("ééé", 3), clipped("éééé", 3)], ["ééé", "éé…"]);
    }
}
