//! Matching names the way users mean them, and suggesting the one they probably meant.

/// The form in which names that differ only in letter case are equal.
pub fn folded(name: &str) -> String {
    name.to_lowercase()
}

pub fn same_but_for_case(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { folded(a) == folded(b) }
}

/// The position of `wanted`, or else of the one name that differs from it only in letter case.
pub fn position<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let mut alike = names.enumerate().filter(|(_, name)| same_but_for_case(name, wanted));
        alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
    })
}

/// The name that `wanted` is a likely slip for.
pub fn nearest<'a>(names: impl IntoIterator<Item = &'a str>, wanted: &str) -> Option<&'a str> {
    let plain =
        |name: &str| folded(name).chars().filter(|c| !"_- ".contains(*c)).take(200).collect::<String>();
    let wanted = plain(wanted);
    let distances = names.into_iter().map(|name| (strsim::osa_distance(&plain(name), &wanted), name));
    let (distance, name) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= (wanted.chars().count() / 3).max(1)).then_some(name)
}

/// A hint for a name that is not among `names`: the nearest one, or else what there is.
pub fn suggestion<'a>(names: impl IntoIterator<Item = &'a str>, wanted: &str) -> String {
    let names: Vec<_> = names.into_iter().collect();
    match nearest(names.iter().copied(), wanted) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "there are none to choose from".to_owned(),
        None => format!("choose from {}", listed(names)),
    }
}

/// The first names of a list, for a message.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MOST).map(|name| format!("`{}`", name.escape_debug())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Whether a field of this name holds secrets, whose values no message shows.
pub fn is_secret(name: &str) -> bool {
    let name = folded(name).replace(['-', ' '], "_");
    ["password", "passwd", "pwd", "secret", "token", "credential", "api_key", "apikey"]
        .iter()
        .any(|word| name.contains(word))
}
