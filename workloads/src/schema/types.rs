//! The types of columns, and how SQL spells them.

use std::iter::Peekable;

use serde::{Deserialize, Serialize};

const DEEPEST: usize = 8;
/// Each row carries this many bytes of such a column.
const LONGEST: u32 = 10_000;
const NAMES: &str = "BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(P, S), CHAR(N), STRING, \
    BINARY(N), BYTES, DATE, TIME(P), TIMESTAMP(P), TIMESTAMP_LTZ(P), ARRAY<T>, MAP<K, V> and ROW<NAME T, ...>";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Type {
    Boolean,
    Tinyint,
    Smallint,
    Int,
    Bigint,
    Float,
    Double,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Char {
        length: u32,
    },
    String,
    Binary {
        length: u32,
    },
    Bytes,
    Date,
    Time {
        precision: u32,
    },
    Timestamp {
        precision: u32,
    },
    TimestampLtz {
        precision: u32,
    },
    Array {
        element: Box<Field>,
    },
    /// The key, and then the value.
    Map {
        entry: Box<[Field; 2]>,
    },
    Row {
        fields: Vec<Field>,
    },
}

/// A column, or a part of one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(flatten)]
    pub kind: Type,
    pub nullable: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TypeError {
    #[error("unknown type `{0}`: there are {NAMES}")]
    Unknown(String),
    #[error("expected {0}, but found {1}")]
    Expected(&'static str, String),
    #[error("give a {0} from {1} to {2}")]
    Range(&'static str, u32, u32),
    #[error("the key of a map cannot be an array, a map or a row")]
    NestedKey,
    #[error("a row has two fields named `{0}`")]
    TwoFields(String),
    #[error("types nest at most {DEEPEST} deep")]
    TooDeep,
}

impl Type {
    pub fn is_nested(&self) -> bool {
        matches!(
            self,
            Self::Array { .. } | Self::Map { .. } | Self::Row { .. }
        )
    }
}

impl Field {
    /// From text such as `DECIMAL(10, 2) NOT NULL`, in any case.
    pub fn parse(name: &str, text: &str) -> Result<Self, TypeError> {
        let spaced = text.replace('`', "");
        let spaced = (["(", ")", "<", ">", ","].iter()).fold(spaced, |text, sign| {
            text.replace(sign, &format!(" {sign} "))
        });
        let mut words = Words(spaced.split_whitespace().peekable());
        let field = words.field(name, 0)?;
        match words.0.next() {
            None => Ok(field),
            more => Err(expected("nothing more, or NOT NULL", more)),
        }
    }
}

struct Words<'a>(Peekable<std::str::SplitWhitespace<'a>>);

fn expected(what: &'static str, found: Option<&str>) -> TypeError {
    TypeError::Expected(
        what,
        found.map_or("the end".to_owned(), |it| format!("`{it}`")),
    )
}

impl Words<'_> {
    fn field(&mut self, name: &str, depth: usize) -> Result<Field, TypeError> {
        if depth > DEEPEST {
            return Err(TypeError::TooDeep);
        }
        let kind = self.kind(depth + 1)?;
        let nullable = !self.takes("NOT");
        if !nullable {
            self.expect("NULL")?;
        }
        let name = name.to_owned();
        Ok(Field {
            name,
            kind,
            nullable,
        })
    }

    fn kind(&mut self, depth: usize) -> Result<Type, TypeError> {
        let word = self.0.next().ok_or_else(|| expected("a type", None))?;
        Ok(match word.to_ascii_uppercase().as_str() {
            "BOOLEAN" => Type::Boolean,
            "TINYINT" => Type::Tinyint,
            "SMALLINT" => Type::Smallint,
            "INT" | "INTEGER" => Type::Int,
            "BIGINT" => Type::Bigint,
            "FLOAT" => Type::Float,
            "DOUBLE" => Type::Double,
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal()?,
            "STRING" => Type::String,
            "BYTES" => Type::Bytes,
            "DATE" => Type::Date,
            "CHAR" => Type::Char {
                length: self.argument("length", 1, LONGEST)?.unwrap_or(1),
            },
            "BINARY" => Type::Binary {
                length: self.argument("length", 1, LONGEST)?.unwrap_or(1),
            },
            "TIME" => Type::Time {
                precision: self.argument("precision", 0, 9)?.unwrap_or(0),
            },
            word @ ("TIMESTAMP" | "TIMESTAMP_LTZ") => {
                let precision = self.argument("precision", 0, 9)?.unwrap_or(6);
                let is_local = self.takes("WITH");
                if is_local {
                    ["LOCAL", "TIME", "ZONE"]
                        .into_iter()
                        .try_for_each(|it| self.expect(it))?;
                }
                match is_local || word == "TIMESTAMP_LTZ" {
                    true => Type::TimestampLtz { precision },
                    false => Type::Timestamp { precision },
                }
            }
            "ARRAY" => Type::Array {
                element: self.within(|it| it.field("element", depth))?.into(),
            },
            "MAP" => Type::Map {
                entry: self.within(|it| it.entry(depth))?.into(),
            },
            "ROW" => Type::Row {
                fields: self.within(|it| it.fields(depth))?,
            },
            _ => return Err(TypeError::Unknown(word.to_owned())),
        })
    }

    fn decimal(&mut self) -> Result<Type, TypeError> {
        let (mut precision, mut scale) = (10, 0);
        if self.takes("(") {
            precision = self.number("precision", 1, 38)?;
            if self.takes(",") {
                scale = self.number("scale", 0, precision)?;
            }
            self.expect(")")?;
        }
        Ok(Type::Decimal { precision, scale })
    }

    fn entry(&mut self, depth: usize) -> Result<[Field; 2], TypeError> {
        let key = Field {
            nullable: false,
            ..self.field("key", depth)?
        };
        if key.kind.is_nested() {
            return Err(TypeError::NestedKey);
        }
        self.expect(",")?;
        Ok([key, self.field("value", depth)?])
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Field>, TypeError> {
        let mut fields: Vec<Field> = Vec::new();
        while fields.is_empty() || self.takes(",") {
            let name = self.0.next();
            let is_word = |it: &&str| it.starts_with(|c: char| c.is_alphabetic() || c == '_');
            let name = name
                .filter(is_word)
                .ok_or_else(|| expected("a field's name", name))?;
            if fields.iter().any(|it| it.name == name) {
                return Err(TypeError::TwoFields(name.to_owned()));
            }
            fields.push(self.field(name, depth)?);
        }
        Ok(fields)
    }

    fn within<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, TypeError>,
    ) -> Result<T, TypeError> {
        self.expect("<")?;
        let inside = read(self)?;
        self.expect(">").map(|()| inside)
    }

    fn argument(
        &mut self,
        what: &'static str,
        least: u32,
        most: u32,
    ) -> Result<Option<u32>, TypeError> {
        if !self.takes("(") {
            return Ok(None);
        }
        let number = self.number(what, least, most)?;
        self.expect(")").map(|()| Some(number))
    }

    fn number(&mut self, what: &'static str, least: u32, most: u32) -> Result<u32, TypeError> {
        let number = self.0.next().and_then(|it| it.parse().ok());
        (number.filter(|it| (least..=most).contains(it))).ok_or(TypeError::Range(what, least, most))
    }

    fn takes(&mut self, word: &str) -> bool {
        self.0.next_if(|it| it.eq_ignore_ascii_case(word)).is_some()
    }

    fn expect(&mut self, word: &'static str) -> Result<(), TypeError> {
        match self.takes(word) {
            true => Ok(()),
            false => Err(expected(word, self.0.next())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(text: &str) -> Type {
        Field::parse("c", text).unwrap().kind
    }

    #[test]
    fn types_are_read_as_sql_spells_them() {
        assert_eq!(kind("integer"), Type::Int);
        assert_eq!(
            kind(" Decimal( 12,3 )"),
            Type::Decimal {
                precision: 12,
                scale: 3
            }
        );
        assert_eq!(kind("DECIMAL"), kind("NUMERIC(10, 0)"));
        assert_eq!(kind("TIMESTAMP"), Type::Timestamp { precision: 6 });
        assert_eq!(
            kind("TIMESTAMP(3) WITH LOCAL TIME ZONE"),
            kind("TIMESTAMP_LTZ(3)")
        );
        let Type::Map { entry } = kind("MAP<STRING,ROW<`a` INT NOT NULL, b ARRAY<TIME>>>") else {
            panic!()
        };
        let Type::Row { fields } = &entry[1].kind else {
            panic!()
        };
        let nullable = [&entry[0], &entry[1], &fields[0], &fields[1]].map(|it| it.nullable);
        assert_eq!(
            (nullable, &*fields[0].name),
            ([false, true, false, true], "a")
        );
    }

    #[test]
    fn a_mistake_is_named() {
        let deep = format!("{}INT", "ARRAY<".repeat(5000));
        for (text, message) in [
            ("VARCHAR(20)", "unknown type `VARCHAR`: there are BOOLEAN"),
            ("", "expected a type, but found the end"),
            ("DECIMAL(5, 6)", "give a scale from 0 to 5"),
            ("ARRAY<INT", "expected >, but found the end"),
            (
                "INT PRIMARY KEY",
                "expected nothing more, or NOT NULL, but found `PRIMARY`",
            ),
            ("MAP<ARRAY<INT>, INT>", "the key of a map"),
            ("ROW<a INT, a INT>", "a row has two fields named `a`"),
            (&deep, "types nest at most"),
        ] {
            let error = Field::parse("c", text).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
