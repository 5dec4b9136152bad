//! Spells out the relative paths of a scenario, so that a copy of it works from any folder.

use std::path::Path;

use toml::{Table, Value};

use super::{Document, Key, Kind};

impl Document {
    /// A scenario's keys and values, with each path from the root.
    pub fn portable_table(&self) -> Table {
        self.portable(self.table.clone())
    }

    /// The same for a table that was made from this file.
    pub(crate) fn portable(&self, mut table: Table) -> Table {
        let steps = table.get_mut("step").and_then(Value::as_table_mut);
        for (_, step) in steps.into_iter().flatten() {
            if let Some(step) = step.as_table_mut().filter(|it| it.contains_key("inject")) {
                step.entry("folder").or_insert(".".into());
            }
        }
        self.spell_out(&Key::default(), &mut table);
        table
    }

    fn spell_out(&self, parent: &Key, table: &mut Table) {
        let runs_commands = table.contains_key("inject");
        for (name, value) in table {
            let key = parent.join(name);
            match value {
                Value::Table(inner) => self.spell_out(&key, inner),
                Value::String(text) => {
                    let whole = spelt_out(&key, text, self.folder_for(&key), runs_commands);
                    *text = whole.unwrap_or_else(|| text.clone());
                }
                _ => {}
            }
        }
    }
}

/// `None` if this is no path, or one that leads nowhere.
fn spelt_out(key: &Key, text: &str, folder: &Path, runs_commands: bool) -> Option<String> {
    let whole = |text: &str| {
        let path = std::path::absolute(folder.join(text)).ok()?;
        path.exists().then(|| path.to_str().map(str::to_owned))?
    };
    let build = |text: &str| whole(text).filter(|_| text.contains('/') || text.ends_with(".jar"));
    match Vec::from_iter(key.0.iter().map(String::as_str))[..] {
        ["cluster", "system"] if Kind::System.builtin(text).is_some() => None,
        ["cluster", "system" | "dist" | "disk"]
        | ["cluster", "tls", "ca" | "cert" | "key"]
        | ["cluster", "auth", _, "file"] => whole(text),
        ["step", _, "folder"] if runs_commands => whole(text),
        ["step", _, "onto"] => build(text),
        ["client"] | ["load", _, "client"] => match text.split_once(':')? {
            ("exec", command) => {
                let words = shlex::split(command)?.into_iter().enumerate();
                // A bare first word is looked for on the PATH.
                let words = Vec::from_iter(words.map(|(place, word)| {
                    let is_file = (place > 0 || word.contains('/')) && folder.join(&word).is_file();
                    whole(&word).filter(|_| is_file).unwrap_or(word)
                }));
                let command = shlex::try_join(words.iter().map(String::as_str)).ok()?;
                Some(format!("exec:{command}"))
            }
            (language, rest) => Some(format!("{language}:{}", build(rest)?)),
        },
        _ => None,
    }
}
