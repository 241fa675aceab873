//! Reads an expression into a tree.

use std::ops::Range;

use indexmap::IndexMap;

use super::Mistake;
use super::arithmetic::Arithmetic;
use super::compare::Comparison;
use super::functions::Function;
use super::pattern::Pattern;
use super::tokens::{self, Token};
use crate::limits;
use crate::value::{DecimalSeparator, Literal, Value};

pub struct Tree {
    pub shape: Shape,
    /// In bytes of the expression.
    pub place: Range<usize>,
}

pub enum Shape {
    Constant(Literal),
    Field(String),
    List(Vec<Tree>),
    Prefix(Prefix, Box<Tree>),
    /// Operators that apply from left to right. They are a list, so that many do not make the tree deep.
    Chain(Box<Tree>, Vec<(Operator, Tree)>),
    /// `a ? b : c ? d : e`, as conditions with their values, and the value if none is true.
    Cases(Vec<(Tree, Tree)>, Option<Box<Tree>>),
    Call(&'static Function, Vec<Tree>),
}

#[derive(Clone, Copy)]
pub enum Prefix {
    Minus,
    Not,
    Invert,
}

pub enum Operator {
    /// `??`
    Otherwise,
    Or,
    And,
    Compare(Comparison),
    /// `=~` or `!~`. A quoted pattern is compiled as it is read.
    Match {
        wanted: bool,
        pattern: Option<Pattern>,
    },
    In,
    Arithmetic(Arithmetic),
}

impl Operator {
    /// The operator, and how tightly it binds.
    fn of(symbol: &str) -> Option<(Operator, u8)> {
        let compare = |comparison| (Operator::Compare(comparison), 3);
        let arithmetic = |arithmetic, tightness| (Operator::Arithmetic(arithmetic), tightness);
        Some(match symbol {
            "??" => (Operator::Otherwise, 0),
            "||" => (Operator::Or, 1),
            "&&" => (Operator::And, 2),
            "==" => compare(Comparison::Equal),
            "!=" => compare(Comparison::Unequal),
            "<" => compare(Comparison::Less),
            "<=" => compare(Comparison::AtMost),
            ">" => compare(Comparison::Greater),
            ">=" => compare(Comparison::AtLeast),
            "=~" | "!~" => (Operator::Match { wanted: symbol == "=~", pattern: None }, 3),
            "IN" => (Operator::In, 3),
            "&" => arithmetic(Arithmetic::BitAnd, 4),
            "|" => arithmetic(Arithmetic::BitOr, 4),
            "^" => arithmetic(Arithmetic::BitXor, 4),
            "<<" => arithmetic(Arithmetic::ShiftLeft, 5),
            ">>" => arithmetic(Arithmetic::ShiftRight, 5),
            "+" => arithmetic(Arithmetic::Add, 6),
            "-" => arithmetic(Arithmetic::Subtract, 6),
            "*" => arithmetic(Arithmetic::Multiply, 7),
            "/" => arithmetic(Arithmetic::Divide, 7),
            "%" => arithmetic(Arithmetic::Remainder, 7),
            "**" => arithmetic(Arithmetic::Power, 8),
            _ => return None,
        })
    }
}

/// The names of fields, each with the place where it first stands.
pub type Names = IndexMap<String, Range<usize>>;

pub fn parse(text: &str) -> Result<(Tree, Names), Vec<Mistake>> {
    let mut parser = Parser {
        text,
        token: Token::End,
        place: 0..0,
        end: 0,
        nesting: 0,
        depth: 0,
        names: Names::new(),
        mistakes: Vec::new(),
    };
    match parser.whole() {
        Ok(tree) if parser.mistakes.is_empty() => Ok((tree, parser.names)),
        read => Err(parser.mistakes.into_iter().chain(read.err().map(|mistake| *mistake)).collect()),
    }
}

/// The mistake is boxed to keep the frames of this recursive code small.
type Read<T> = Result<T, Box<Mistake>>;

struct Parser<'a> {
    text: &'a str,
    /// The token that comes next, and its place.
    token: Token,
    place: Range<usize>,
    /// Where the token before it ended.
    end: usize,
    /// The brackets, prefixes and `?` around this point.
    nesting: usize,
    /// Those, and the operators that wait for their right side.
    depth: usize,
    names: Names,
    /// Mistakes after which reading can go on.
    mistakes: Vec<Mistake>,
}

impl Parser<'_> {
    fn whole(&mut self) -> Read<Tree> {
        self.advance()?;
        let tree = self.cases()?;
        if self.token == Token::End { Ok(tree) } else { Err(self.expected("an operator")) }
    }

    fn advance(&mut self) -> Read<Token> {
        let (token, place) = tokens::next(self.text, self.place.end)?;
        self.end = std::mem::replace(&mut self.place, place).end;
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn accept(&mut self, symbol: &'static str) -> Read<bool> {
        if self.token == Token::Symbol(symbol) { self.advance().map(|_| true) } else { Ok(false) }
    }

    fn tree(&self, start: usize, shape: Shape) -> Tree {
        Tree { shape, place: start..self.end }
    }

    fn expected(&self, what: &str) -> Box<Mistake> {
        if self.token == Token::End {
            let last = self.text[..self.end].char_indices().next_back().map_or(0, |(at, _)| at);
            return Mistake::new(last..self.end, format!("the expression ends where {what} should follow"))
                .into();
        }
        let hint = match &self.token {
            Token::Word(word) => Some(match word.to_lowercase().as_str() {
                "and" => "write `&&`",
                "or" => "write `||`",
                "not" => "`!` negates, as in `!(a IN (1, 2))`",
                "is" => "write `== null`, `!= null` or `isEmpty(a)`",
                "like" => "`=~` matches a pattern, and `contains(a, 'b')` finds text",
                _ => {
                    "a field with spaces in its name goes in brackets, as in `[Order ID]`, and text in quotes"
                }
            }),
            _ => None,
        };
        Box::new(Mistake {
            hint: hint.map(str::to_owned),
            ..Mistake::new(self.place.clone(), format!("expected {what} here"))
        })
    }

    /// Reads a part that lies `levels` of nesting further in.
    fn inside<T>(&mut self, levels: usize, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        (self.nesting, self.depth) = (self.nesting + levels, self.depth + 1);
        if self.nesting > limits::NESTING || self.depth > 3 * limits::NESTING {
            let message = format!("nesting is past the limit of {}", limits::NESTING);
            return Err(Mistake::new(self.place.clone(), message).into());
        }
        let read = read(self);
        (self.nesting, self.depth) = (self.nesting - levels, self.depth - 1);
        read
    }

    fn cases(&mut self) -> Read<Tree> {
        let (start, mut cases) = (self.place.start, Vec::new());
        let otherwise = loop {
            let next = self.chain(0)?;
            if !self.accept("?")? {
                if cases.is_empty() {
                    return Ok(next);
                }
                break Some(Box::new(next));
            }
            cases.push((next, self.inside(1, Self::cases)?));
            if !self.accept(":")? {
                break None;
            }
        };
        Ok(self.tree(start, Shape::Cases(cases, otherwise)))
    }

    /// An operand, and the operators after it that bind at least as tightly as `loosest`.
    fn chain(&mut self, loosest: u8) -> Read<Tree> {
        let (start, first, mut links) = (self.place.start, self.operand()?, Vec::new());
        while let Token::Symbol(symbol) = self.token
            && let Some((mut operator, tightness)) = Operator::of(symbol)
            && tightness >= loosest
        {
            self.advance()?;
            let right = self.inside(0, |parser| parser.chain(tightness + 1))?;
            if let Operator::Match { pattern, .. } = &mut operator {
                *pattern = self.quoted_pattern(&right);
            }
            links.push((operator, right));
        }
        Ok(if links.is_empty() { first } else { self.tree(start, Shape::Chain(Box::new(first), links)) })
    }

    fn quoted_pattern(&mut self, tree: &Tree) -> Option<Pattern> {
        let Shape::Constant(literal) = &tree.shape else { return None };
        let pattern = literal.value().text();
        let relocate = |mut mistake: Mistake| {
            // Escapes shift the places, and then the whole pattern is marked.
            let start = self.text[tree.place.clone()].find(&*pattern).map(|at| tree.place.start + at);
            mistake.place =
                start.map_or(tree.place.clone(), |at| at + mistake.place.start..at + mistake.place.end);
            self.mistakes.push(mistake);
        };
        Pattern::new(&pattern).map_err(relocate).ok()
    }

    fn operand(&mut self) -> Read<Tree> {
        let place = self.place.clone();
        let prefix = match self.token {
            Token::Symbol("-") => Some(Prefix::Minus),
            Token::Symbol("!") => Some(Prefix::Not),
            Token::Symbol("~") => Some(Prefix::Invert),
            Token::Symbol("(") => None,
            Token::Symbol(_) | Token::End => return Err(self.expected("a value")),
            _ => None,
        };
        let shape = match (self.advance()?, prefix) {
            (_, Some(prefix)) => prefixed(prefix, self.inside(1, Self::operand)?),
            (Token::Constant(literal), _) => Shape::Constant(literal),
            (Token::Text(text), _) => Shape::Constant(Value::Text(&text).into()),
            (Token::Word(name), _) if self.accept("(")? => {
                let arguments = self.items(place.end)?;
                self.call(&name, arguments, place.clone())
            }
            (Token::Word(name) | Token::Field(name), _) => {
                self.names.entry(name.clone()).or_insert(place.clone());
                Shape::Field(name)
            }
            _ => match <[Tree; 1]>::try_from(self.items(place.start)?) {
                Ok([only]) => only.shape,
                Err(items) => Shape::List(items),
            },
        };
        Ok(self.tree(place.start, shape))
    }

    /// What stands between the `(` at `opening`, which has been read, and its `)`.
    fn items(&mut self, opening: usize) -> Read<Vec<Tree>> {
        let mut items = Vec::new();
        while !self.accept(")")? {
            if self.token == Token::End {
                return Err(Mistake::new(opening..opening + 1, "this `(` is never closed").into());
            }
            if !items.is_empty() && !self.accept(",")? {
                return Err(self.expected("an operator, `,` or `)`"));
            }
            items.push(self.inside(1, Self::cases)?);
        }
        Ok(items)
    }

    fn call(&mut self, name: &str, arguments: Vec<Tree>, place: Range<usize>) -> Shape {
        match Function::find(name, &arguments, place) {
            Ok(function) => Shape::Call(function, arguments),
            Err(mistake) => {
                self.mistakes.push(mistake);
                Shape::List(arguments)
            }
        }
    }
}

/// A negative number is a constant like any other.
fn prefixed(prefix: Prefix, operand: Tree) -> Shape {
    if let (Prefix::Minus, Shape::Constant(literal)) = (prefix, &operand.shape)
        && let Ok(number) = literal.value().number(DecimalSeparator::Unstated)
    {
        return Shape::Constant(number.negated().value_in(&mut String::new()).into());
    }
    Shape::Prefix(prefix, Box::new(operand))
}
