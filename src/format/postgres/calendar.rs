//! Dates as the server spells them: with years before 1 and after 9999, and offsets down to the second.

use crate::value::moment::{self, SECONDS_A_DAY};
use crate::value::{Moment, TextOut};

/// The calendar repeats itself every 400 years, so any year can be handled as one from 2000 to 2399.
const CYCLE_DAYS: i64 = 146_097;
/// 2000-01-01, from which the server counts, in days since 1970-01-01.
pub const EPOCH_DAYS: i64 = 10_957;

/// Reads `0044-03-15 BC`, `12000-01-01` or `1890-01-01 00:00:00+00:53:28`.
pub fn read(text: &str) -> Option<Moment> {
    let common_era = text.trim_suffix(" BC");
    let (digits, rest) = common_era.split_at(common_era.find('-').filter(|at| (4..=7).contains(at))?);
    let year = i64::from(digits.parse::<u32>().ok().filter(|year| *year > 0)?);
    let year = if common_era.len() < text.len() { 1 - year } else { year };
    let (rest, offset_seconds) = match rest.as_bytes() {
        [.., sign @ (b'+' | b'-'), _, _, b':', _, _, b':', _, _] => {
            let (rest, seconds) = rest.rsplit_once(':')?;
            (rest, seconds.parse::<i32>().ok()? * if *sign == b'-' { -1 } else { 1 })
        }
        _ => (rest, 0),
    };
    let mut moment = Moment::parse_iso(&format!("{}{rest}", 2000 + year.rem_euclid(400)))?;
    moment.seconds += (year - 2000).div_euclid(400) * CYCLE_DAYS * SECONDS_A_DAY;
    moment.offset = moment.offset.map(|offset| offset + offset_seconds);
    Some(moment)
}

/// Writes the date `days` after 2000-01-01, with whatever `clock` adds in its place before the era.
pub fn write(days: i64, out: &mut Vec<u8>, clock: impl FnOnce(&mut Vec<u8>)) {
    let near = moment::civil_from_days((days.rem_euclid(CYCLE_DAYS) + EPOCH_DAYS) as i32);
    let year = i64::from(chrono::Datelike::year(&near)) + days.div_euclid(CYCLE_DAYS) * 400;
    let start = out.len();
    moment::write_date(near.to_epoch_days(), out);
    if !(2000..2400).contains(&year) {
        out.splice(start..start + 4, format!("{:04}", if year > 0 { year } else { 1 - year }).into_bytes());
    }
    clock(out);
    if year < 1 {
        out.put(" BC");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_dates_are_written_as_they_were_read() {
        for text in
            ["0044-03-15 BC", "0001-02-29 BC", "0001-01-01", "1999-12-31", "2024-03-04", "5874897-12-31"]
        {
            let mut out = Vec::new();
            write(read(text).unwrap().seconds.div_euclid(SECONDS_A_DAY) - EPOCH_DAYS, &mut out, |_| {});
            assert_eq!(String::from_utf8(out).unwrap(), text);
        }
    }

    #[test]
    fn an_offset_may_have_seconds() {
        let utc = Moment::parse_iso("1890-01-01 04:56:02Z").unwrap();
        assert_eq!(read("1890-01-01 00:00:00-04:56:02").unwrap().instant(), utc.instant());
    }
}
