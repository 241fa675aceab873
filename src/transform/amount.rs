//! Amounts as spreadsheets and accounts show them.

use super::{Step, Transform, null_for};
use crate::value::{DecimalSeparator, NotANumber, Number, Type, Value, text};

pub const PARSE_AMOUNT: Transform = Transform {
    name: "parseAmount",
    description: "Makes an exact number from an amount of money or a percentage. It takes a currency sign or \
        ISO code on either side, and brackets or a minus on either side for a negative. Empty gives null, \
        and anything else is a record error.",
    examples: &[
        ("", r#""$1,234.50""#, "1234.50"),
        ("", r#""12 EUR""#, "12"),
        ("", r#""(£12.00)""#, "-12.00"),
        ("", r#""12-""#, "-12"),
        ("", r#""15%""#, "0.15"),
        ("", r#""1.5k""#, "error: is not an amount"),
    ],
    read: |_| {
        Some(Step::new(|input, scope| {
            let separator = scope.decimal_separator();
            input.map(Type::Decimal { scale: None }, move |value, out| {
                let read = match value {
                    _ if value.is_blank() => return Ok(null_for(value)),
                    Value::Text(text) => amount(text, separator),
                    other => other.number(separator).map(Number::exact),
                };
                match read {
                    Ok(number) => number.write(out),
                    Err(NotANumber::Other) => return Err("is not an amount".into()),
                    Err(wrong) => return Err(wrong.reason().into()),
                }
                Ok(Value::Number(out))
            })
        }))
    },
};

/// Letters count only if they are listed here: those of `12 MIO` or `5 CR` change the amount.
const SIGNS: &str = "$ € £ ¥ ￥ ₹ ₩ ₽ ₺ ₪ ₫ ₴ ₦ ₱ ₡ ₲ ₵ ₸ ₼ ₾ ₭ ₮ ฿ ৳ 円 元 US$ R$ A$ AU$ C$ CA$ HK$ MX$ NT$ NZ$ S$ \
    CN¥ JP¥ kr kr. zł Kč Ft Fr. lei R RM Rp Rs Rs. RMB";
const CODES: &str = "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP \
    BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF \
    GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR \
    LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP \
    PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY \
    TTD TWD TZS UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW ZWG";

fn is_currency(word: &str) -> bool {
    static KNOWN: std::sync::LazyLock<foldhash::HashSet<String>> = std::sync::LazyLock::new(|| {
        let words = || SIGNS.split(' ').chain(CODES.split(' '));
        words().map(str::to_owned).chain(CODES.split(' ').map(str::to_lowercase)).collect()
    });
    KNOWN.contains(word)
}

/// What stands around the digits of an amount.
#[derive(Default)]
struct Marks {
    signs: usize,
    negative: bool,
    opened: usize,
    closed: usize,
    percents: usize,
    currencies: usize,
}

impl Marks {
    /// Notes the marks `before` the digits, or after them.
    fn read(&mut self, mut marks: &str, before: bool) -> Option<()> {
        while let Some(mark) = marks.chars().next() {
            let mut length = mark.len_utf8();
            match mark {
                '-' | '−' => (self.signs, self.negative) = (self.signs + 1, true),
                '+' => self.signs += 1,
                '(' if before => (self.opened, self.negative) = (self.opened + 1, true),
                ')' if !before => self.closed += 1,
                '%' if !before => self.percents += 1,
                _ if mark.is_whitespace() => {}
                _ => {
                    length = marks
                        .find(|c: char| c.is_whitespace() || matches!(c, '-' | '−' | '+' | '(' | ')'))
                        .unwrap_or(marks.len());
                    self.currencies += is_currency(&marks[..length]).then_some(1)?;
                }
            }
            marks = &marks[length..];
        }
        Some(())
    }

    fn make_sense(&self) -> bool {
        let units_fit =
            if self.percents > 0 { self.percents == 1 && self.currencies == 0 } else { self.currencies <= 2 };
        self.opened == self.closed && self.signs + self.opened <= 1 && units_fit
    }
}

fn amount(written: &str, separator: DecimalSeparator) -> Result<Number, NotANumber> {
    let written = text::trim(written);
    let digit = |byte: u8| byte.is_ascii_digit();
    let mut start = written.bytes().position(digit).ok_or(NotANumber::Other)?;
    let mut end = written.bytes().rposition(digit).ok_or(NotANumber::Other)? + 1;
    // A point before the digits begins a fraction, unless it ends `Rs.` or the like.
    let before = &written[..start];
    start -= usize::from(before.ends_with(['.', ',']) && !before[..start - 1].ends_with(char::is_lowercase));
    end += usize::from(written[end..].starts_with('.') && !written[end..].starts_with(".-"));
    let mut marks = Marks::default();
    let read = marks.read(&written[..start], true).and_then(|()| marks.read(&written[end..], false));
    read.filter(|()| marks.make_sense()).ok_or(NotANumber::Other)?;
    let number = Number::parse(&written[start..end], separator)?;
    let number = if marks.negative { number.negated() } else { number };
    if marks.percents == 0 {
        Ok(number)
    } else {
        number.times(&Number::from_units(1, 2)).ok_or(NotANumber::Other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_only_what_is_plainly_an_amount() {
        let read = |text, separator| amount(text, separator).ok().map(|number| number.to_text());
        for (text, expected) in [
            ("-$.50", "-0.50"),
            ("$ (1,234.00)", "-1234.00"),
            ("Rs.500", "500"),
            ("$5 USD", "5"),
            ("−2.5 %", "-0.025"),
        ] {
            assert_eq!(read(text, DecimalSeparator::Unstated).as_deref(), Some(expected), "{text}");
        }
        assert_eq!(read("1.234,50\u{a0}€", DecimalSeparator::Comma).as_deref(), Some("1234.50"));
        for text in
            ["$", "(5", ")5(", "(-5)", "--5", "12 MIO", "5-6", "$5%", "$1,234", "12.-", "12,-", "2024-01-02"]
        {
            assert_eq!(read(text, DecimalSeparator::Unstated), None, "{text}");
        }
    }
}
