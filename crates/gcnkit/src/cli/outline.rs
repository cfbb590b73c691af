//! Every command and flag, the drop-ins' too, as clap describes them. Completions and manual pages
//! are made from this.

use std::collections::HashSet;

use clap::{Arg, ArgAction, Command, CommandFactory, ValueHint};
use gcnkit::compat::{self, Flag, Takes, Tool};

use super::Cli;

pub fn whole() -> Command {
    Cli::command().subcommands(compat::tools().map(drop_in)).disable_help_subcommand(true)
}

fn drop_in(tool: &Tool) -> Command {
    let usage = tool.usage();
    let files = Arg::new("FILE").num_args(0..).value_hint(ValueHint::FilePath).hide(true);
    // As in the drop-in, a spelling belongs to the first option that has it.
    let mut taken = HashSet::new();
    let flags = usage.flags.iter().filter_map(|flag| argument(flag, &mut taken));
    let command = Command::new(tool.name).about(tool.about).override_usage(usage.synopsis.clone());
    command.disable_help_flag(true).args(flags).arg(files)
}

fn argument(flag: &Flag, taken: &mut HashSet<&'static str>) -> Option<Arg> {
    // The scripts don't quote a flag, and a shell would read the linker's `-(` as its own syntax.
    let is_word = |name: &&str| name.starts_with(char::is_alphanumeric);
    let names: Vec<_> = flag.names().filter(is_word).filter(|name| taken.insert(name)).collect();
    let mut argument = Arg::new(*names.first()?).help(flag.help);
    for name in names {
        argument = match name.parse::<char>() {
            Ok(letter) if argument.get_short().is_none() => argument.short(letter),
            Ok(letter) => argument.visible_short_alias(letter),
            Err(_) if argument.get_long().is_none() => argument.long(name),
            Err(_) => argument.visible_alias(name),
        };
    }
    Some(match flag.takes {
        Takes::Nothing => argument.action(ArgAction::SetTrue),
        Takes::Value(value) => argument.value_name(value).value_hint(ValueHint::AnyPath),
        Takes::OptionalValue(value) => {
            argument.value_name(value).num_args(0..=1).require_equals(true)
        }
    })
}
