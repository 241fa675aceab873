//! A lowered part of an expression, and the kernel that makes one from others.

use std::sync::Arc;

use crate::value::kernel::{Fault, Kernel, Operand, Outcome, Term, by_row};
use crate::value::{DecimalSeparator, HIDDEN, Literal, Number, Type, Value};

#[derive(Clone)]
pub enum Form {
    /// Kernels hold a constant themselves, so it never fills a column.
    Constant(Literal),
    Column(Term),
}

/// What messages call a part of an expression.
#[derive(Clone, Default)]
pub struct Label {
    pub text: Arc<str>,
    pub secret: bool,
}

impl Label {
    #[cold]
    pub fn blame(&self, value: Value, reason: &str) -> Fault<'static> {
        let shown = if self.secret { HIDDEN.to_owned() } else { value.shown() };
        [&self.text, " ", reason, ": ", &shown].concat().into()
    }
}

#[derive(Clone)]
pub struct Piece {
    pub form: Form,
    pub label: Label,
    /// It is quoted text, or made from some, so `+` joins it even if it looks like a number.
    pub textual: bool,
}

impl Piece {
    pub fn constant(literal: Literal) -> Piece {
        let literal = typed(literal).0;
        let textual = matches!(literal.value(), Value::Text(_));
        Piece { form: Form::Constant(literal), label: Label::default(), textual }
    }

    pub fn column(term: Term) -> Piece {
        Piece { form: Form::Column(term), label: Label::default(), textual: false }
    }

    pub fn as_constant(&self) -> Option<Value<'_>> {
        match &self.form {
            Form::Constant(literal) => Some(literal.value()),
            Form::Column(_) => None,
        }
    }

    /// `None` if it is always null.
    pub fn ty(&self) -> Option<Type> {
        match &self.form {
            Form::Constant(literal) => typed(literal.clone()).1,
            Form::Column(term) => Some(term.ty.clone()),
        }
    }

    pub fn into_term(self) -> Term {
        let ty = common_type([self.ty()]);
        match self.form {
            Form::Constant(literal) => Term { ty, ..Term::constant(literal) },
            Form::Column(term) => term,
        }
    }
}

/// A constant of a job, with a whole number made an integer, and its type unless it is null.
pub fn typed(literal: Literal) -> (Literal, Option<Type>) {
    let ty = match literal.value() {
        Value::Missing | Value::Null => None,
        Value::Number(digits) => match digits.parse() {
            Ok(int) if digits != "-0" => return (Value::Int(int).into(), Some(Type::Int)),
            _ => Some(Type::Decimal { scale: None }),
        },
        Value::Text(_) => Some(Type::Text),
        Value::Int(_) => Some(Type::Int),
        Value::Float(_) => Some(Type::Float),
        Value::Bool(_) => Some(Type::Bool),
        Value::Date(_) => Some(Type::Date),
        _ => Some(Type::Any),
    };
    (literal, ty)
}

/// The type of a field that takes values of all these types. `None` stands for null.
pub fn common_type(types: impl IntoIterator<Item = Option<Type>>) -> Type {
    types.into_iter().flatten().reduce(|a, b| a.union(&b)).unwrap_or(Type::Any)
}

enum Source {
    /// With its reading as a number, if it has one.
    Constant(Literal, Option<Number>),
    Operand(usize),
}

/// The values of a kernel's arguments in one row. Only an argument that is asked for can fail the row.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    sources: &'a [(Source, Label)],
    operands: &'a [Operand<'a>],
    row: usize,
}

impl<'a> Arguments<'a> {
    pub fn len(self) -> usize {
        self.sources.len()
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Outcome<'a> {
        match &self.sources[index].0 {
            Source::Constant(literal, _) => Ok(literal.value()),
            Source::Operand(operand) => self.operands[*operand].get(self.row),
        }
    }

    /// The argument as a number, or `None` if it is null or blank.
    #[inline(always)]
    pub fn number(self, index: usize, separator: DecimalSeparator) -> Result<Option<Number>, Fault<'a>> {
        if let Source::Constant(_, Some(number)) = &self.sources[index].0 {
            return Ok(Some(number.clone()));
        }
        let value = self.get(index)?;
        match value.number(separator) {
            Ok(number) => Ok(Some(number)),
            Err(_) if value.is_blank() => Ok(None),
            Err(wrong) => Err(self.blame(index, wrong.reason())),
        }
    }

    /// The argument as a condition. Null and blank are false.
    #[inline(always)]
    pub fn truth(self, index: usize) -> Result<bool, Fault<'a>> {
        if let Source::Operand(operand) = self.sources[index].0
            && let Some(flag) = self.operands[operand].flag(self.row)
        {
            return Ok(flag);
        }
        self.truth_of_any(index)
    }

    fn truth_of_any(self, index: usize) -> Result<bool, Fault<'a>> {
        match self.get(index)? {
            value if value.is_blank() => Ok(false),
            value => value.boolean().ok_or_else(|| self.blame(index, "is neither true nor false")),
        }
    }

    #[cold]
    pub fn blame(self, index: usize, reason: &str) -> Fault<'a> {
        self.get(index).map_or_else(|fault| fault, |value| self.sources[index].1.blame(value, reason))
    }
}

/// Applies `kernel` to the values of `pieces` in each row. Its second argument is an empty buffer.
pub fn combine<F>(pieces: impl IntoIterator<Item = Piece>, ty: Type, mut kernel: F) -> Piece
where
    F: for<'a> FnMut(Arguments<'a>, &'a mut String) -> Outcome<'a> + Kernel,
{
    let (mut terms, mut scratch) = (Vec::new(), String::new());
    let place = |piece: Piece| match piece.form {
        Form::Constant(literal) => {
            let number = literal.value().number(DecimalSeparator::Unstated).ok();
            (Source::Constant(literal, number), piece.label)
        }
        Form::Column(term) => {
            terms.push(term);
            (Source::Operand(terms.len() - 1), piece.label)
        }
    };
    let sources: Arc<[_]> = pieces.into_iter().map(place).collect();
    if terms.is_empty()
        && let Ok(value) = kernel(Arguments { sources: &sources, operands: &[], row: 0 }, &mut String::new())
    {
        return Piece { textual: false, ..Piece::constant(value.into()) };
    }
    Piece::column(by_row(terms, ty, move |operands, row, results| {
        scratch.clear();
        results.push(kernel(Arguments { sources: &sources, operands, row }, &mut scratch));
    }))
}
