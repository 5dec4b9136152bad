//! `faultgauge completions`.

use clap::CommandFactory;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;
use faultgauge_plan::Kind;

use super::Cli;
use crate::failure::Exit;
use crate::terminal;

pub const EXAMPLES: &str = "\
Examples:
  faultgauge completions bash > ~/.local/share/bash-completion/completions/faultgauge
  faultgauge completions zsh > \"${fpath[1]}/_faultgauge\"
  faultgauge completions fish > ~/.config/fish/completions/faultgauge.fish";

pub fn execute(shell: Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered(), "faultgauge", &mut script);
    terminal::result(String::from_utf8_lossy(&script));
    Exit::Pass
}

/// The commands without the hidden ones, which the generator would list. `show` offers its names.
fn offered() -> clap::Command {
    let builtins = Kind::ALL.into_iter().flat_map(Kind::builtins);
    let names = PossibleValuesParser::new(builtins.map(|(name, _)| name));
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|it| !it.is_hide_set());
    clap::Command::new("faultgauge")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(shown.cloned())
        .mut_subcommand("show", |show| {
            show.mut_arg("name", |name| name.value_parser(names))
        })
}
