//! The text that athena's `print` writes: a block of settings, then one card for each layer.

use tritonia_core::{Error, Result, bail, ensure};
use tritonia_io::formats::text::excerpt;

use super::card::{Card, Keys, check_layer_count, integers, real};

const SETTINGS: &str = "NETWORK_SETTINGS";

pub(super) fn recognises(head: &str) -> bool {
    let Some((_, line)) = lines(head).next() else { return false };
    line.eq_ignore_ascii_case(SETTINGS) || heading(line).is_some_and(|(kind, _)| kind == "INPUT")
}

pub(super) fn cards(text: &str) -> Result<Vec<Card>> {
    let (mut lines, mut cards) = (lines(text), Vec::new());
    while let Some((number, line)) = lines.next() {
        if line.eq_ignore_ascii_case(SETTINGS) {
            // Prediction needs none of them.
            read_block(&mut lines, number, SETTINGS, |_, _, _| Ok(()))?;
            continue;
        }
        let Some((kind, sources)) = heading(line) else {
            bail!("line {number}: expected a card like `FULL || [ 1 ]`, not {}", excerpt(line));
        };
        let place = format!("card {} ({kind}, line {number})", cards.len() + 1);
        if let Some(stray) = sources.iter().find(|source| !(1..=cards.len()).contains(source)) {
            bail!("{place}: it reads card {stray}, which is not an earlier card");
        }
        let sources = sources.iter().map(|source| source - 1).collect();
        let mut card = Card { kind: kind.clone(), place, sources, ..Card::default() };
        read_block(&mut lines, number, &kind, |lines, number, line| {
            read_item(&mut card, lines, number, line)
        })?;
        // athena labels a pool's window as a stride when its sides differ.
        if card.family().0.ends_with("POOL") {
            card.keys.rename_repeated("STRIDE", "POOL_SIZE");
        }
        cards.push(card);
        check_layer_count(cards.len())?;
    }
    ensure!(cards.len() > 1, "line {}: the file ends before any layer", text.lines().count());
    Ok(cards)
}

/// The lines that hold anything, with their numbers.
trait Lines<'a>: Iterator<Item = (usize, &'a str)> {}

impl<'a, L: Iterator<Item = (usize, &'a str)>> Lines<'a> for L {}

fn lines(text: &str) -> impl Lines<'_> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// The kind and the sources in `ADD || [ 2 4 ]`. The operator says nothing: merges have cards.
fn heading(line: &str) -> Option<(String, Vec<usize>)> {
    let (kind, sources) = line.strip_suffix(']')?.split_once('[')?;
    let kind = kind.trim_end_matches(|c: char| c.is_whitespace() || "|+".contains(c));
    let is_word = !kind.is_empty() && kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    Some((is_word.then(|| kind.to_ascii_uppercase())?, integers(sources)?))
}

/// The name after `END`.
fn ending(line: &str) -> Option<&str> {
    let (word, name) = line.split_at_checked(3)?;
    (word.eq_ignore_ascii_case("END") && name.starts_with(char::is_whitespace)).then(|| name.trim())
}

/// Passes each line to `item`, up to `END name`. The block began on line `start`.
fn read_block<'a, L: Lines<'a>>(
    lines: &mut L,
    start: usize,
    name: &str,
    mut item: impl FnMut(&mut L, usize, &'a str) -> Result<()>,
) -> Result<()> {
    let mut last = start;
    while let Some((number, line)) = lines.next() {
        if ending(line).is_some_and(|ended| ended.eq_ignore_ascii_case(name)) {
            return Ok(());
        }
        item(lines, number, line)?;
        last = number;
    }
    bail!("the file ends after line {last} without `END {name}`, for the block from line {start}")
}

fn unexpected(number: usize, line: &str, block: &str) -> Error {
    let line = excerpt(line);
    Error::new(format_args!("line {number}: expected `KEY = value` or `END {block}`, not {line}"))
}

/// Reads a key of a card, or the block that starts on this line.
fn read_item<'a>(
    card: &mut Card,
    lines: &mut impl Lines<'a>,
    number: usize,
    line: &str,
) -> Result<()> {
    if let Some((name, value)) = line.split_once('=') {
        card.keys.push(name, value);
        return Ok(());
    }
    let upper = line.to_ascii_uppercase();
    let (name, role) = upper.split_once(':').unwrap_or((&upper, ""));
    let repeated = match name.trim() {
        "ACTIVATION" => {
            card.activations.insert(role.trim().into(), read_activation(lines, number)?).is_some()
        }
        name @ ("WEIGHTS" | "GAMMA" | "BETA") => {
            card.blocks.insert(name.into(), read_numbers(lines, number, name)?).is_some()
        }
        _ if integers(line).is_some() && card.keys.continue_shape(line) => false,
        _ => return Err(unexpected(number, line, &card.kind)),
    };
    ensure!(!repeated, "line {number}: the card has a second {}", excerpt(&upper));
    Ok(())
}

fn read_activation<'a>(lines: &mut impl Lines<'a>, start: usize) -> Result<Keys> {
    let mut keys = Keys::default();
    read_block(lines, start, "ACTIVATION", |_, number, line| {
        let pair = line.split_once('=');
        let (name, value) = pair.ok_or_else(|| unexpected(number, line, "ACTIVATION"))?;
        keys.push(name, value);
        Ok(())
    })?;
    Ok(keys)
}

fn read_numbers<'a>(lines: &mut impl Lines<'a>, start: usize, name: &str) -> Result<Vec<f32>> {
    let mut values = Vec::new();
    read_block(lines, start, name, |_, number, line| {
        for word in line.split_ascii_whitespace() {
            let Some(value) = real(word) else {
                let word = excerpt(word);
                bail!("line {number}: expected a finite number or `END {name}`, not {word}");
            };
            values.push(value);
        }
        Ok(())
    })?;
    Ok(values)
}
