//! The commands of a compilation database.

use std::path::Path;

use gcnkit_container::Input;
use gcnkit_driver::{Compiler, Plan, database};
use serde::Serialize;

use super::{FileAudit, Finding};
use crate::Error;

/// One compilation, and its jobs.
#[derive(Debug, Serialize)]
pub struct CommandAudit {
    /// The source file.
    pub source: String,
    /// What each job gets.
    #[serde(flatten)]
    pub plan: Plan,
}

/// `None` if the file is no database. A command that can't be read doesn't hide the others.
pub(super) fn audit(
    path: &Path,
    compiler: Option<Compiler>,
    broken: &mut impl FnMut(Error),
) -> Option<FileAudit> {
    let read =
        || database::parse(Input::open(path)?.bytes()).map_err(|why| Error::unusable(path, why));
    let entries = read().map_err(&mut *broken).ok()?;
    let mut audit = FileAudit { file: path.to_string_lossy().into_owned(), ..FileAudit::default() };
    for (index, entry) in entries.into_iter().enumerate() {
        match entry.command(path.parent().unwrap_or(path), compiler) {
            Ok(command) if command.toolchain.is_none() => {
                *audit.unknown_compilers.entry(command.program).or_default() += 1;
            }
            Ok(command) => audit.add_command(entry.file, command.plan()),
            Err(why) => {
                broken(Error::unusable(path, format!("entry {index}, for {}: {why}", entry.file)))
            }
        }
    }
    Some(audit)
}

impl FileAudit {
    fn add_command(&mut self, source: String, plan: Plan) {
        self.host = plan.host.iter().fold(self.host, |all, job| all.union(job.format));
        for problem in &plan.problems {
            let finding = Finding::in_list(
                &mut self.findings,
                problem.rule.into(),
                problem.message,
                &problem.fix.join(" "),
            );
            finding.sources.push(source.clone());
        }
        if !plan.devices.is_empty() || !plan.problems.is_empty() {
            self.commands.push(CommandAudit { source, plan });
        }
    }
}
