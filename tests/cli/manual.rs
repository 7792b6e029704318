//! Tests that the job files, commands and links of the manual are right.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use toml::Table;
use tritonia::job::Job;

use crate::arguments::Arguments;
use crate::folder::Folder;

/// What a block that shows only some tables of a job is completed with.
const DATA_JOB: &str = "data = { inputs = 'x.npy', targets = 'y.npy' }\nmodel.layers = 'relu'";
const PDE_JOB: &str = "pde = { variables.x = [0, 1], fields = 'u', equation = 'u_x = 1' }";

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    paths.chain([root.join("README.md")]).map(read).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The command lines in `text`, other than a synopsis, whose `[` marks what is optional.
fn check_commands(text: &str) -> usize {
    let lines = text.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    let commands = lines.filter(|line| line.starts_with("tritonia ") && !line.contains('['));
    let check = |line: &&str| {
        let parsed = Arguments::try_parse_from(line.split_whitespace());
        assert!(parsed.is_ok(), "{line}: {}", parsed.err().unwrap());
    };
    commands.inspect(check).count()
}

#[test]
fn every_page_with_rust_is_doctested() {
    for (path, page) in pages().iter().filter(|(_, page)| page.contains("```rust")) {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            include_str!("../../src/manual.rs").contains(&format!("/{name}")),
            "{name} is not listed"
        );
        assert!(!page.contains("ignore\n"), "{name} has a block that is not compiled");
    }
}

#[test]
fn job_files_are_read() {
    let mut jobs = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "toml") {
            let tables: Table = block.parse().unwrap();
            let has = |keys: &[&str]| keys.iter().any(|key| tables.contains_key(*key));
            if has(&["dependencies", "profile"]) {
                continue;
            }
            let rest = if path.ends_with("pdes.md") || path.ends_with("pde-solver.md") {
                PDE_JOB
            } else {
                DATA_JOB
            };
            let is_whole = has(&["pde", "potential", "inverse_design"]);
            let mut job: Table = if is_whole { Table::new() } else { rest.parse().unwrap() };
            job.extend(tables);
            let outcome = Job::from_text(&job.to_string()).and_then(|job| job.check());
            assert!(outcome.is_ok(), "{}\n{block}", outcome.err().unwrap());
            jobs += 1;
        }
    }
    assert!(jobs > 10);
}

#[test]
fn commands_are_understood() {
    let pages = pages();
    let scripts = pages.iter().flat_map(|(_, page)| blocks(page, "sh"));
    assert!(scripts.map(check_commands).sum::<usize>() > 10);
}

#[test]
fn the_help_of_each_command_has_an_example() {
    for command in Arguments::command().get_subcommands() {
        let help = Folder::new().run(&format!("{command} --help"));
        let (_, examples) = help.split_once("Example").unwrap();
        assert!(examples.contains(&format!("tritonia {command} ")), "{command} has no example");
        assert!(check_commands(examples) > 0);
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for (path, page) in pages() {
        let prose: String =
            page.split("```").step_by(2).flat_map(|text| text.split('`').step_by(2)).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let leads = target.exists() && (heading.is_empty() || has_heading());
            assert!(leads, "{}: {link} leads nowhere", path.display());
        }
    }
}
