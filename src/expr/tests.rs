use super::testing::Record;
use super::*;
use crate::limits;

const RECORD: &str = r#"{"n":7,"x":"2.50","word":"Café","empty":"","nil":null,"yes":"Y","tags":["a",2],"comma":"1,5",
    "day":"2024-03-04T23:30:00-05:00","epoch":"1709553600","eight":"20240304","Order ID":"007","password":"abc"}"#;

fn result(text: &str) -> String {
    let mut record = Record::new(RECORD);
    let expression =
        Expression::parse(text, &Span::default()).unwrap_or_else(|wrong| panic!("{text}: {wrong:?}"));
    let term = expression.value(&record.column("n"), &mut record);
    record.evaluate(term)
}

#[track_caller]
fn check(table: &[(&str, &str)]) {
    table.iter().for_each(|(text, expected)| assert_eq!(result(text), *expected, "{text}"));
}

#[test]
fn arithmetic_is_exact() {
    check(&[
        ("x * 3 - 0.1", "7.40"),
        ("9223372036854775807 + n", "9223372036854775814"),
        ("n / 2", "3.5"),
        ("-n % 4 + x % 1", "-2.50"),
        ("-2 ** 2 ** 3", "64"),
        ("n ** -1 > 0.14", "true"),
        ("1 | n << 0x4 & ~16", "97"),
        ("round(x) + round(1250, -2) + abs(-n)", "1310"),
        ("round(107 / 40, 2)", "2.68"),
        ("n + empty", "null"),
        ("x + empty", "null"),
        ("nil * 2", "null"),
        ("inputValue + env('LIMIT')", "14"),
    ]);
}

#[test]
fn plus_joins_what_is_no_number() {
    check(&[
        ("x + [Order ID]", "9.50"),
        ("x + '1' + n", r#""2.5017""#),
        ("word + x", r#""Café2.50""#),
        ("word + ' ' + nil", "null"),
        ("concat(word, nil, n) + n", r#""Café77""#),
        (r#"'\'\d\\' + "\"""#, r#""'\\d\\\"""#),
    ]);
}

#[test]
fn these_are_true() {
    for text in [
        "x == 2.5 && x != '2.5' && x < '10' && 3 > x",
        "yes == true && word != true && yes",
        "word != 1 && !(word == 1)",
        "nil == null && absent == null && empty != null && nil != 0 && empty != 0",
        "!(nil < 1) && !(nil >= nil) && !(empty < 1) && !nil",
        "day > '2024-03-05' && day == '2024-03-05T04:30:00Z' && day > now()",
        "epoch > '2024-03-04' && epoch < '2024-03-05' && eight != '2024-03-04'",
        "n IN (1, '7') && x in (2.5) && !(x IN ('2.5')) && 2 IN tags && 7 IN (x, n) && !(n IN ())",
        "nil IN (1, null) && day IN ('2024-03-05 04:30', 'x')",
        "word =~ '^C' && nil !~ '' && word =~ word && n =~ '7'",
        "contains(word, 'fé') && contains(tags, 'a') && !contains(nil, '') && endsWith(upper(word), 'É')",
        "len(word) == 4 && len(tags) == 2 && isEmpty(empty) && isEmpty(nil) && trim(' a') == 'a'",
        "(n < 0 ? 'a' : n < 9 ? 'b' : 'c') == 'b' && (n < 0 ? 1) == null && (nil ?? absent ?? 3) == 3",
        "n == 7 || word > 1",
        "!(n == 8 && word > 1)",
        "n == 7 ? true : 1 / 0",
        "(n ?? 1 / 0) == 7",
    ] {
        assert_eq!(result(text), "true", "{text}");
    }
}

#[test]
fn failures_name_the_part_and_hide_secrets() {
    check(&[
        ("1 < word", r#"error: word is not a number: "Café""#),
        ("x / (n - 7)", r#"error: n - 7 is zero, and nothing can be divided by it: "0""#),
        ("word && true", r#"error: word is neither true nor false: "Café""#),
        ("x & 1", r#"error: x is not a 64-bit integer: "2.50""#),
        ("upper(password) > 1", "error: upper(password) is not a number: ********"),
        ("(n > 1 ? password : 1) * 2", "error: (n > 1 ? password : 1) is not a number: ********"),
    ]);
    assert!(
        result("comma + x").contains("decimalSeparator") && result("comma > x").contains("decimalSeparator")
    );
    assert!(result("eight > '2024-01-01'").contains("toDate"));
}

#[test]
fn mistakes_are_placed() {
    for (text, part) in [
        ("a = 1", "="),
        ("é and b", "and"),
        ("a >", ">"),
        ("(a > 1", "("),
        ("a == 'x", "'x"),
        ("1st > 2", "1st"),
        ("lenght(a)", "lenght"),
        ("len(a, b)", "len"),
        (r"a =~ '\d(x'", "("),
    ] {
        assert_eq!(&text[parse::parse(text).err().unwrap()[0].place.clone()], part, "{text}");
    }
}

#[test]
fn long_chains_and_deep_nesting_fit_the_stack() {
    assert_eq!(result(&vec!["n"; 1000].join(" + ")), "7000");
    assert_eq!(result(&("n == 0 || ".repeat(1000) + "n == 7")), "true");
    assert_eq!(result(&("n == 0 ? 0 : ".repeat(1000) + "n")), "7");
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "n" + &close.repeat(depth);
    assert_eq!(result(&nested("0 + 1 * (", ")", limits::NESTING)), "7");
    assert_eq!(result(&nested("abs(", ") * 1 * 1 + 0", limits::NESTING)), "7");
    assert_eq!(result(&nested("nil ?? 0 | 0 + 1 * (", ") * 1 * 1 + 0", limits::NESTING / 2)), "7");
    for (open, close) in [("(", ")"), ("-", ""), ("n ? ", "")] {
        let mistakes = parse::parse(&nested(open, close, 100_000)).err().unwrap();
        assert!(mistakes[0].message.contains("limit of 128"));
    }
}

#[test]
fn any_text_gives_a_result_or_a_placed_mistake() {
    let words: Vec<_> =
        r"n x word nil tags 0 -1 1e30 'a' '\ [ ] ( ( ) ) , ? : ?? || && == < =~ '(?i)[\pé-\x{' IN & << + - * / % ** ! ~ round( len( é"
            .split(' ')
            .collect();
    let (mut random, mut valid) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..20_000 {
        let text =
            (0..random.usize(1..8)).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ");
        match parse::parse(&text) {
            Ok(_) => valid += usize::from(!result(&text).is_empty()),
            Err(mistakes) => {
                assert!(mistakes.iter().all(|mistake| text.get(mistake.place.clone()).is_some()), "{text}")
            }
        }
    }
    assert!(valid > 500, "{valid}");
}
