//! The parts that a page is made of. Templates escape all of their text.

use std::error::Error;

use askama::Template;
use faultgauge_record::plain;
use plotters::style::RGBColor;

use crate::analysis::Verdict;
use crate::words::or_dash;

pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
}

impl Section {
    /// Tables without rows are left out, and so is a section that has only notes left.
    pub fn new(title: &str, mut blocks: Vec<Block>) -> Option<Self> {
        blocks.retain(|block| match block {
            Block::Table(table) | Block::Folded(_, table) => !table.rows.is_empty(),
            _ => true,
        });
        let has_content = blocks.iter().any(|block| !matches!(block, Block::Note(_)));
        let title = title.to_owned();
        has_content.then_some(Self { title, blocks })
    }
}

pub enum Block {
    Text(String),
    /// Small print.
    Note(String),
    Code(String),
    Heading(String),
    /// Each with its address inside the run folder.
    Links(Vec<(String, String)>),
    Table(Table),
    /// A table that opens on a click on its title.
    Folded(String, Table),
    Figure(Figure),
}

impl Block {
    pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self::Table(Table::new(headings, rows))
    }

    pub fn note(text: &str) -> Self {
        Self::Note(text.to_owned())
    }
}

pub struct Figure {
    pub title: String,
    pub legend: Vec<Key>,
    /// Its text is escaped already.
    pub svg: String,
    pub notes: Vec<String>,
}

impl Figure {
    pub fn drawn(
        title: String,
        legend: Vec<Key>,
        draw: impl FnOnce(&mut String) -> Result<(), Box<dyn Error>>,
    ) -> Self {
        let (mut svg, mut notes) = (String::new(), Vec::new());
        if let Err(error) = draw(&mut svg) {
            svg.clear();
            notes.push(format!("It could not be drawn: {error}"));
        }
        Self {
            title,
            legend,
            svg,
            notes,
        }
    }
}

pub struct Key {
    pub name: String,
    pub colour: String,
    pub style: &'static str,
}

impl Key {
    pub fn new(name: String, RGBColor(red, green, blue): RGBColor, style: &'static str) -> Self {
        let colour = format!("#{red:02x}{green:02x}{blue:02x}");
        Self {
            name,
            colour,
            style,
        }
    }
}

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(headings: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self {
            headings: headings.iter().map(|&heading| heading.to_owned()).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// Each heading, with the class that aligns it as its column is.
    fn columns(&self) -> impl Iterator<Item = (&String, &str)> {
        let cells = self.rows.first().into_iter().flatten();
        let classes = cells.map(|cell| {
            if cell.class.starts_with(NUMBER) {
                NUMBER
            } else {
                ""
            }
        });
        self.headings.iter().zip(classes)
    }
}

const NUMBER: &str = "number";

pub struct Cell {
    text: String,
    class: &'static str,
    href: Option<String>,
    /// Lines from a server or a client, shown under the text.
    quote: String,
}

impl Cell {
    fn new(text: &str, class: &'static str) -> Self {
        Self {
            text: plain(text),
            class,
            href: None,
            quote: String::new(),
        }
    }

    pub fn text(text: impl AsRef<str>) -> Self {
        Self::new(text.as_ref(), "")
    }

    /// Kept on one line, unless it is long.
    pub fn name(text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        Self::new(text, if text.len() <= 32 { "short" } else { "name" })
    }

    pub fn number(text: impl Into<Option<String>>) -> Self {
        Self::new(&or_dash(text.into()), NUMBER)
    }

    /// Of a heat map. It is darkest with a share of 1 or more.
    pub fn shaded(text: &str, share: f64) -> Self {
        const SHADES: [&str; 6] = [
            "number heat",
            "number heat h1",
            "number heat h2",
            "number heat h3",
            "number heat h4",
            "number heat h5",
        ];
        Self::new(text, SHADES[((share * 5.0).round() as usize).min(5)])
    }

    /// In the colour of a verdict.
    pub fn judged(text: &str, verdict: Verdict) -> Self {
        Self::new(text, verdict.name())
    }

    /// A link if the path is plainly one inside the run folder, and else only text.
    pub fn file(path: &str) -> Self {
        Self {
            href: address_of(path),
            ..Self::text(path)
        }
    }

    pub fn linked(self, href: String) -> Self {
        let href = Some(href);
        Self { href, ..self }
    }

    pub fn quoting(self, lines: &[String]) -> Self {
        let lines: Vec<String> = lines.iter().map(|line| plain(line)).collect();
        let quote = lines.join("\n");
        Self { quote, ..self }
    }
}

pub fn address_of(path: &str) -> Option<String> {
    let is_plain = |part: &str| {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        !part.is_empty() && part != ".." && part.chars().all(is_safe)
    };
    // Without the dot, a colon in the first part would make it a scheme.
    path.split('/').all(is_plain).then(|| format!("./{path}"))
}
