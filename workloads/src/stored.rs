//! What a read finds under a key. Mostly that is the value of one write. A row that the server has
//! merged from several has a note after the value: `|` and the write that its other columns are
//! from, or `+` and the number of its writes.

/// The columns that an update leaves as they are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Rest {
    /// They are from the same write as the value.
    Same,
    Empty,
    /// They are from the write with this stamp.
    Of(u64),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Stored<'a> {
    pub value: &'a [u8],
    pub rest: Rest,
    pub writes: Option<u64>,
}

impl<'a> Stored<'a> {
    pub fn text(value: String, rest: Rest, writes: Option<u64>) -> String {
        match (rest, writes) {
            (_, Some(writes)) => format!("{value}+{writes}"),
            (Rest::Same, None) => value,
            (Rest::Empty, None) => format!("{value}|"),
            (Rest::Of(stamp), None) => format!("{value}|{stamp}"),
        }
    }

    /// What is no note stays a part of the value, which then is one that nobody wrote.
    pub fn parse(text: &'a [u8]) -> Self {
        if text.last().is_some_and(u8::is_ascii_alphabetic) {
            let (value, rest, writes) = (text, Rest::Same, None);
            return Self {
                value,
                rest,
                writes,
            };
        }
        let digits = text
            .iter()
            .rev()
            .take_while(|it| it.is_ascii_digit())
            .count();
        let (head, number) = text.split_at(text.len() - digits);
        let number = str::from_utf8(number).ok().and_then(|it| it.parse().ok());
        let (value, rest, writes) = match (head, number) {
            ([value @ .., b'+'], Some(_)) => (value, Rest::Same, number),
            ([value @ .., b'|'], Some(stamp)) => (value, Rest::Of(stamp), None),
            ([value @ .., b'|'], None) if digits == 0 => (value, Rest::Empty, None),
            _ => (text, Rest::Same, None),
        };
        Self {
            value,
            rest,
            writes,
        }
    }
}
