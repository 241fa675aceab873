//! Regular expressions in Go's syntax, for every part of a job that takes one.

mod dialect;
mod replacement;
mod run;
mod stencil;
mod table;

use std::ops::Range;
use std::sync::Arc;

use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, PatternID, meta};
pub use replacement::Replacement;
use run::Run;
use stencil::Stencil;
use table::Table;

use super::Mistake;
use crate::limits;
use crate::settings::{Context, Setting};
use crate::yaml_tree::Node;

#[derive(Clone)]
pub struct Pattern(Arc<Engines>);

struct Engines {
    general: meta::Regex,
    /// It can match only at the start of the text.
    anchored: bool,
    run: Option<Run>,
    stencil: Option<Stencil>,
    table: Option<Table>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Pattern, Mistake> {
        let too_large =
            || Mistake::new(0..text.len(), "this pattern is too large").hint("lower its counts, or split it");
        if text.len() > limits::PATTERN_BYTES {
            return Err(too_large());
        }
        let hir = dialect::parse(text)?;
        let config = meta::Config::new().nfa_size_limit(Some(limits::COMPILED_PATTERN_BYTES));
        let general = meta::Builder::new().configure(config).build_from_hir(&hir).map_err(|_| too_large())?;
        let anchored = hir.properties().look_set_prefix().contains(regex_syntax::hir::Look::Start);
        let stencil = anchored.then(|| Stencil::new(&hir, general.captures_len() - 1)).flatten();
        let table = stencil.is_none().then(|| Table::new(&hir)).flatten();
        Ok(Pattern(Arc::new(Engines { general, anchored, run: Run::new(&hir), stencil, table })))
    }

    /// How many groups it has, not counting the whole match.
    fn groups(&self) -> usize {
        self.0.general.captures_len() - 1
    }

    fn group_named(&self, name: &str) -> Option<usize> {
        self.0.general.group_info().to_index(PatternID::ZERO, name)
    }

    pub fn matcher(&self) -> Matcher {
        let slots = vec![None; 2 * (self.groups() + 1)];
        Matcher { pattern: self.clone(), cache: self.0.general.create_cache(), slots }
    }
}

impl Setting for Pattern {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let text = String::read(node, context)?;
        Pattern::new(&text)
            .map_or_else(|mistake| context.report(mistake.diagnostic(&text, &context.span(node))), Some)
    }

    fn schema() -> serde_json::Value {
        String::schema()
    }
}

/// A pattern with the working memory of one thread.
#[derive(Clone)]
pub struct Matcher {
    pattern: Pattern,
    cache: meta::Cache,
    /// Where each group of the last match starts and ends.
    slots: Vec<Option<NonMaxUsize>>,
}

impl Matcher {
    #[inline]
    pub fn is_match(&mut self, text: &str) -> bool {
        match &*self.pattern.0 {
            Engines { stencil: Some(stencil), .. } => stencil.fits(text),
            Engines { table: Some(table), .. } if text.len() <= table::LONGEST_TEXT => table.is_match(text),
            Engines { general, .. } => {
                general.search_half_with(&mut self.cache, &Input::new(text).earliest(true)).is_some()
            }
        }
    }

    /// Looks for the first match from byte `from` on, whose groups [`Matcher::group`] then gives.
    #[inline(always)]
    pub fn find(&mut self, text: &str, from: usize) -> Option<Range<usize>> {
        let engines = &*self.pattern.0;
        if from > text.len() || (engines.anchored && from > 0) {
            return None;
        }
        if let Some(run) = &engines.run {
            let found = run.find(text, from)?;
            self.slots.as_chunks_mut().0.fill([found.start, found.end].map(NonMaxUsize::new));
            return Some(found);
        }
        if let Some(stencil) = &engines.stencil {
            return stencil.fits(text).then(|| stencil.groups[0].clone());
        }
        engines.general.search_slots_with(
            &mut self.cache,
            &Input::new(text).range(from..),
            &mut self.slots,
        )?;
        self.group(0)
    }

    /// The bytes of a group in the last match, if it took part.
    #[inline]
    pub fn group(&self, index: usize) -> Option<Range<usize>> {
        if let Some(stencil) = &self.pattern.0.stencil {
            return stencil.groups.get(index).cloned();
        }
        let [start, end] = self.slots.get(2 * index..)?.first_chunk()?;
        Some((*start)?.get()..(*end)?.get())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_go_does() {
        for (pattern, text, expected) in [
            (r"^\d+$", "١٢", false),
            (r"^[\w]$", "é", false),
            (r"^\W\D\S$", "é١\u{a0}", true),
            (r"^[^\s]$", "\u{b}", true),
            (r"\bcaf\b", "café", true),
            (r"^[\w-.]+$", "a-b.c", true),
            (r"^[a-c[&&~~]+$", "b[&~", true),
            (r"^[]+--]+$", "],", true),
            (r"^[[:alpha:]\p{Greek}\pN]+$", "aλ١", true),
            (r"^{a}x{2}y{,}$", "{a}xxy{,}", true),
            (r"^\Qa.b\E\<\x{41}\x42\103$", "a.b<ABC", true),
            (r"(?i)^É$", "é", true),
            (r"a$", "a\n", false),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().matcher().is_match(text), expected, "{pattern}");
        }
    }

    #[test]
    fn the_fast_paths_agree_with_the_general_engine() {
        let parts = [
            "a", "é", "1", r"\d", r"\S", "[a1]", ".", "(", ")", "(a)", r"(\d{2})", "{2}", "{0}", "*", "?",
            "|", "^", "$", r"\b", r"\B",
        ];
        let (mut random, mut stencils, mut tables) = (fastrand::Rng::with_seed(3), 0, 0);
        for _ in 0..600 {
            let start = if random.bool() { "^" } else { "" };
            let text = (0..random.usize(1..5))
                .fold(start.to_owned(), |text, _| text + parts[random.usize(..parts.len())]);
            let Ok(pattern) = Pattern::new(&text) else { continue };
            stencils += usize::from(pattern.0.stencil.is_some());
            tables += usize::from(pattern.0.table.is_some());
            let (mut matcher, mut expected) = (pattern.matcher(), pattern.0.general.create_captures());
            for _ in 0..30 {
                let subject: String =
                    (0..random.usize(..5)).map(|_| ['a', 'é', '1', ' '][random.usize(..4)]).collect();
                pattern.0.general.captures(&subject, &mut expected);
                assert_eq!(matcher.is_match(&subject), expected.is_match(), "{text} on {subject}");
                let found = matcher.find(&subject, 0);
                for group in 0..=pattern.groups() {
                    let range = found.as_ref().and_then(|_| matcher.group(group));
                    assert_eq!(
                        range,
                        expected.get_group(group).map(|span| span.range()),
                        "{text} on {subject}"
                    );
                }
            }
        }
        assert!(stencils > 30 && tables > 100, "{stencils} {tables}");
    }

    #[test]
    fn points_at_the_mistake() {
        for (pattern, part) in
            [(r"\d+é(a", "("), (r"\w(?=a)", "(?="), (r"(\d)\1", r"\1"), (r"\s[z-a]", "z-a")]
        {
            assert_eq!(&pattern[Pattern::new(pattern).err().unwrap().place], part);
        }
        assert!(Pattern::new(r"(\pL{1000}){1000}").err().unwrap().message.contains("too large"));
    }

    #[test]
    fn replaces_every_match() {
        for (pattern, template, text, expected) in [
            (r"(?P<first>\w)(\d)?", "${2}${first}$$", "a1 b", "1a$ b$"),
            (r"\D", "[$0]", "é1-", "[é]1[-]"),
            (r"(\S+)", "<$1>", "aé b", "<aé> <b>"),
            (r"([a1])+", "<$1>", "éa1", "é<1>"),
            ("a*", "-", "baéa", "-b-é-"),
            ("^.", "$ $0", "ab", "$ ab"),
        ] {
            let pattern = Pattern::new(pattern).unwrap();
            let replacement = Replacement::new(template, &pattern).unwrap();
            assert_eq!(replacement.apply(&mut pattern.matcher(), text, &mut String::new()), Some(expected));
        }
    }
}
