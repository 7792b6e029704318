//! The headers of Tecplot and OpenFOAM, which are not a row of names.

use tritonia_core::{Error, Result, bail};

use super::cell::is_number;
use super::names::joined;
use super::rows::{comment, groups, is_vector, parts};
use crate::formats::text::line_of;

const RECORDS: &str = "TITLE FILETYPE VARIABLES ZONE TEXT DATASETAUXDATA VARAUXDATA";

/// What the records of a Tecplot file say of its rows.
pub(super) struct Tecplot {
    pub(super) names: Vec<String>,
    /// Where the first zone is, and the points of all zones if each states them.
    pub(super) declared_rows: Option<(usize, usize)>,
}

impl Tecplot {
    /// If the text is Tecplot's, reads its records and leaves blanks in their place.
    pub(super) fn take(text: &mut String) -> Result<Option<Self>> {
        let first = text.lines().find(|line| !line.trim().is_empty() && comment(line).is_none());
        if !first.is_some_and(starts_record) {
            return Ok(None);
        }
        let (mut records, mut spans) = (Vec::<(usize, Vec<&str>)>::new(), Vec::new());
        let (mut end, mut is_open) = (0, false);
        for line in text.split_inclusive('\n') {
            end += line.len();
            // A record goes on up to the next line of numbers.
            is_open =
                !words(line).next().is_some_and(is_number) && (is_open || starts_record(line));
            if is_open && comment(line).is_none() {
                spans.push(end - line.len()..end - usize::from(line.ends_with('\n')));
                for word in words(line) {
                    match records.last_mut() {
                        Some((_, record)) if !is_record(word) => record.push(word),
                        _ => records.push((end - line.len(), vec![word])),
                    }
                }
            }
        }
        let (mut names, mut zones) = (Vec::new(), Vec::new());
        for (start, record) in records {
            let place = |error: Error| error.within(format!("line {}", line_of(text, start)));
            if record[0].eq_ignore_ascii_case("zone") {
                zones.push((start, points(&record).map_err(place)?));
            } else if record[0].eq_ignore_ascii_case("variables") {
                let own = joined(record[1..].iter().map(|name| name.trim_matches('\'')));
                if !names.is_empty() && names != own {
                    return Err(place(Error::new("Tecplot's variables change here")));
                }
                names = own;
            }
        }
        // A title alone, or a setting such as `Variables = 3`, may stand above any table.
        if names.iter().any(|name| is_number(name)) || names.is_empty() && zones.is_empty() {
            return Ok(None);
        }
        for span in spans {
            text.replace_range(span.clone(), &" ".repeat(span.len()));
        }
        let points = zones.iter().try_fold(0usize, |sum, zone| sum.checked_add(zone.1?));
        Ok(Some(Self { names, declared_rows: zones.first().map(|zone| zone.0).zip(points) }))
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    groups(line, &[',', '='])
}

fn is_record(word: &str) -> bool {
    RECORDS.split(' ').any(|record| record.eq_ignore_ascii_case(word))
}

/// A header such as `title,year` starts none, and nor does a row such as `zone 1.5`.
fn starts_record(line: &str) -> bool {
    let is_bare = ["ZONE", "zone", "VARIABLES"].contains(&line.trim());
    words(line).next().is_some_and(is_record) && line.contains('=') || is_bare
}

/// The number of points in a zone, if it says. One whose lines are not points is refused.
fn points(zone: &[&str]) -> Result<Option<usize>> {
    let mut points = None;
    for pair in zone.windows(2) {
        let (key, value) = (pair[0].to_uppercase(), pair[1].trim_matches('"').to_uppercase());
        match (&key[..], &value[..]) {
            ("F" | "DATAPACKING", "BLOCK") => bail!(
                "this Tecplot zone is packed in blocks, which are not rows: write it with \
                 DATAPACKING=POINT"
            ),
            ("E" | "ELEMENTS" | "ET", _) => bail!(
                "this Tecplot zone has finite elements, so it is not a table: write its nodes alone"
            ),
            ("I" | "J" | "K", count) => {
                let Ok(count) = count.parse::<usize>() else { continue };
                points = Some(count.saturating_mul(points.unwrap_or(1)));
            }
            _ => {}
        }
    }
    Ok(points)
}

/// The names for a `row` of probes or vectors from the text `above` it, with this `last` comment.
pub(super) fn openfoam_names(above: &str, last: &str, row: &str) -> Option<Vec<String>> {
    let is_probe = |line: &&str| line.starts_with("# Probe ") && line.contains('(');
    let probes = above.lines().filter(is_probe).filter_map(|line| line.split_whitespace().nth(2));
    let mut heads: Vec<_> = probes.map(|number| format!("probe_{number}")).collect();
    let values: Vec<_> = groups(row, &[]).collect();
    if !heads.is_empty() {
        heads.insert(0, "Time".into());
    } else if values.iter().any(|value| is_vector(value)) {
        heads = groups(last, &[]).map(str::to_owned).collect();
    }
    if heads.len() != values.len() || heads[0] != "Time" {
        return None;
    }
    let each = heads.iter().zip(values).map(|(head, value)| match is_vector(value) {
        true => components(head, parts(value).count()),
        false => vec![head.clone()],
    });
    Some(each.flatten().collect())
}

/// Names for the numbers below `U`, `(total_x total_y total_z)` or `forces(pressure viscous)`.
fn components(head: &str, count: usize) -> Vec<String> {
    let (prefix, inner) = head.split_once('(').unwrap_or(("", head));
    let stem = |part: &str| [prefix, part.trim_end_matches(',')].join("_");
    let stems: Vec<_> = parts(inner).map(stem).collect();
    let ends = match count / stems.len().max(1) {
        1 => vec![String::new()],
        3 => ["x", "y", "z"].map(String::from).into(),
        6 => ["xx", "xy", "xz", "yy", "yz", "zz"].map(String::from).into(),
        9 => ["xx", "xy", "xz", "yx", "yy", "yz", "zx", "zy", "zz"].map(String::from).into(),
        count => (1..=count).map(|n| n.to_string()).collect(),
    };
    let name = |stem: &str, end: &str| format!("{stem}_{end}").trim_matches('_').to_owned();
    stems.iter().flat_map(|stem| ends.iter().map(move |end| name(stem, end))).collect()
}
