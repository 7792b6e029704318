//! Pictures of a run, as PNG files.

mod curves;
mod field;
mod profile;
mod scale;

use std::ops::Range;
use std::path::Path;

pub use curves::{Curve, Panel, curves};
pub use field::{Field, fields};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;
pub use profile::{Profile, profiles};

use tritonia_core::{Error, Result};
use tritonia_io::files;

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, Box<dyn std::error::Error>>;

const FONT: &str = "sans-serif";
const TITLE: (&str, u32) = (FONT, 20);
const LABEL: (&str, u32) = (FONT, 16);
const TITLE_HEIGHT: u32 = 44;
const TITLE_CHARACTERS: usize = 80;
/// A picture shows only the first of more. Each takes a megabyte.
const MOST_PANELS: usize = 64;

/// A variable that something is drawn against.
pub struct Axis<'a> {
    pub name: &'a str,
    pub range: Range<f64>,
}

impl Axis<'_> {
    pub fn length(&self) -> f64 {
        self.range.end - self.range.start
    }
}

/// Writes `title` on one line, shortened to leave room for `ending`, and gives the area below it.
fn below_title<'a>(area: &Area<'a>, title: &str, ending: &str) -> Drawn<Area<'a>> {
    let mut title = title.split_whitespace().collect::<Vec<_>>().join(" ");
    let room = TITLE_CHARACTERS.saturating_sub(ending.chars().count());
    if let Some((end, _)) = title.char_indices().nth(room) {
        title.replace_range(end.., "\u{2026}");
    }
    let (top, rest) = area.split_vertically(TITLE_HEIGHT);
    top.margin(10, 0, 0, 0).titled(&(title + ending), TITLE)?;
    Ok(rest)
}

/// Draws each panel, `size` pixels large, below the last, and writes the picture.
fn picture<P>(
    path: &Path,
    panels: &[P],
    size: (u32, u32),
    draw: impl Fn(&Area, &P) -> Drawn,
) -> Result<()> {
    register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| Error::new("the built-in font cannot be read"))?;
    let panels = &panels[..panels.len().min(MOST_PANELS)];
    let (width, height) = (size.0, size.1 * panels.len() as u32);
    let mut pixels = vec![u8::MAX; 3 * width as usize * height as usize];
    let areas = BitMapBackend::with_buffer(&mut pixels, (width, height))
        .into_drawing_area()
        .split_evenly((panels.len(), 1));
    for (area, panel) in areas.into_iter().zip(panels) {
        draw(&area, panel).map_err(|error| Error::new(error).within(path.display()))?;
    }
    files::write_with(path, |file| {
        let mut encoder = png::Encoder::new(file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header().map_err(Error::new)?;
        writer.write_image_data(&pixels).and_then(|()| writer.finish()).map_err(Error::new)
    })
}

/// The label of a tick, without the rounding errors that it has gathered on an axis of this `scale`.
pub fn tick(value: f64, scale: f64) -> String {
    // On an axis that is narrow for its values, neighbours differ only in late digits.
    let digits = ((value.abs() / scale).log10() + 3.0).clamp(9.0, 15.0) as usize;
    let rounded: f64 = format!("{value:.digits$e}").parse().unwrap_or(value);
    match rounded.abs() {
        size if size <= 1e-12 * scale => "0".into(),
        size if (1e-3..1e6).contains(&size) => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}
