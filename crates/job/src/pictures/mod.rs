//! Draws the results of a run, as PNG.

mod curves;
mod field;
mod history;
mod parity;
mod profile;
mod scale;

use std::ops::Range;

use curves::Panel;
pub use field::Field;
pub use parity::Parity;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;
pub use profile::Profile;

use tritonia_core::{Error, Result};

use crate::numbers::rounded;

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, Box<dyn std::error::Error>>;

const FONT: &str = "sans-serif";
const TITLE: (&str, u32) = (FONT, 20);
const LABEL: (&str, u32) = (FONT, 16);
const TITLE_HEIGHT: u32 = 44;
const TITLE_CHARACTERS: usize = 80;
/// A picture shows only the first of more. Each takes a megabyte.
const MOST_PANELS: usize = 64;

/// What one picture shows, in panels below each other.
#[derive(Clone)]
pub enum Chart {
    /// With the name of the horizontal axis.
    Curves(&'static str, Vec<Panel>),
    Profiles(Vec<Profile>),
    Fields(Vec<Field>),
    Parities(Vec<Parity>),
}

impl Chart {
    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>> {
        match self {
            Self::Curves(count, panels) => curves::curves(count, panels),
            Self::Profiles(profiles) => profile::profiles(profiles),
            Self::Fields(fields) => field::fields(fields),
            Self::Parities(panels) => parity::parities(panels),
        }
    }
}

/// A variable that something is drawn against.
#[derive(Clone)]
pub struct Axis {
    pub name: String,
    pub range: Range<f64>,
}

impl Axis {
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

/// Draws each panel, `size` pixels large, below the last, and encodes the picture.
fn picture<P>(
    panels: &[P],
    size: (u32, u32),
    draw: impl Fn(&Area, &P) -> Drawn,
) -> Result<Vec<u8>> {
    register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| Error::new("the built-in font cannot be read"))?;
    let panels = &panels[..panels.len().min(MOST_PANELS)];
    let (width, height) = (size.0, size.1 * panels.len() as u32);
    let mut pixels = vec![u8::MAX; 3 * width as usize * height as usize];
    let areas = BitMapBackend::with_buffer(&mut pixels, (width, height))
        .into_drawing_area()
        .split_evenly((panels.len(), 1));
    for (area, panel) in areas.into_iter().zip(panels) {
        draw(&area, panel).map_err(Error::new)?;
    }
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header().map_err(Error::new)?;
    writer.write_image_data(&pixels).and_then(|()| writer.finish()).map_err(Error::new)?;
    Ok(png)
}

/// The label of a tick, without the rounding errors that it has gathered on an axis of this `scale`,
/// which is 0 if the axis is logarithmic.
pub fn tick(value: f64, scale: f64) -> String {
    // On an axis that is narrow for its values, neighbours differ only in late digits.
    let narrowness = if scale > 0.0 { value.abs() / scale } else { 1.0 };
    let digits = (narrowness.log10() + 3.0).clamp(9.0, 15.0) as usize;
    if value.abs() <= 1e-12 * scale { "0".into() } else { rounded(value, digits, 1e-3..1e6) }
}
