//! Units of time as the CF conventions write them, such as `hours since 2000-01-01 06:00`.

/// What the numbers of a time coordinate mean.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeUnit {
    text: String,
    calendar: String,
}

impl TimeUnit {
    /// From the attributes `units` and `calendar`, either of which may be empty.
    pub fn new(text: &str, calendar: &str) -> Self {
        Self { text: text.into(), calendar: calendar.to_lowercase() }
    }

    /// As the file has it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A span of so many of these, in seconds if the unit is known, and the name of what it is in.
    pub fn span(&self, length: f64) -> (f64, String) {
        let name = self.text.split(" since ").next().unwrap_or_default().trim();
        let seconds = match name.to_lowercase().as_str() {
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86400.0,
            _ => return (length, name.into()),
        };
        (length * seconds, "s".into())
    }

    /// A `time` as `other` counts it, if the two can be compared.
    pub fn convert(&self, time: f64, other: &Self) -> Option<f64> {
        let ((own, name), (unit, other_name)) = (self.span(time), other.span(1.0));
        let starts = [self, other].map(|unit| unit.text.split_once(" since ").map(|own| own.1));
        let shift = match starts[0] == starts[1] {
            true => 0.0,
            false if name == "s" => self.epoch()? - other.epoch()?,
            false => return None,
        };
        (name == other_name).then(|| (own + shift) / unit)
    }

    /// The seconds up to its start, where Gregory's calendar holds and no time zone is named.
    fn epoch(&self) -> Option<f64> {
        let start = self.text.split_once(" since ")?.1.trim_end_matches(['Z', 'U', 'T', 'C', ' ']);
        let parts = start.split(['-', ' ', 'T', ':']).map(|part| part.parse().ok());
        let parts: Vec<f64> = parts.collect::<Option<_>>()?;
        let (&[year, month, day], clock) = parts.split_first_chunk()?;
        let is_gregorian = self.calendar == "proleptic_gregorian"
            || ["", "standard", "gregorian"].contains(&&*self.calendar) && year > 1582.0;
        // A year that starts in March has its leap day last.
        let (year, month) =
            if month < 3.0 { (year - 1.0, month + 9.0) } else { (year, month - 3.0) };
        let leap_days = (year / 4.0).floor() - (year / 100.0).floor() + (year / 400.0).floor();
        let days = 365.0 * year + leap_days + ((153.0 * month + 2.0) / 5.0).floor() + day;
        let seconds: f64 =
            clock.iter().zip([3600.0, 60.0, 1.0]).map(|(own, unit)| own * unit).sum();
        (is_gregorian && clock.len() <= 3).then_some(86400.0 * days + seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_convert_between_units_and_starts() {
        let unit = |text| TimeUnit::new(text, "");
        let hours = unit("hours since 1900-01-01 00:00:00.0");
        // As Python's `datetime` counts them.
        assert_eq!(unit("days since 2000-03-01T06:00Z").convert(1.5, &hours), Some(878_058.0));
        assert_eq!(unit("s").convert(120.0, &unit("min")), Some(2.0));
        assert_eq!(unit("turns").convert(2.0, &unit("turns")), Some(2.0));
        assert_eq!(unit("s").convert(1.0, &hours), None);
        assert_eq!(TimeUnit::new("days since 2000-1-1", "noleap").convert(1.0, &hours), None);
    }
}
