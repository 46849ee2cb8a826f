//! From SQL text to a [`Filter`]. Bad SQL is refused; good SQL outside the spec's subset is unsupported.

use std::cmp::Ordering;

use conformance_spec::model::{Cells, ColumnType, DataType};
use sqlparser::{
    ast::{BinaryOperator as Op, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget, UnaryOperator},
    dialect::GenericDialect,
    parser::Parser,
    tokenizer::{Token, Tokenizer},
};

use super::{
    Accessor, Filter, Operand, Relation, Test,
    literal::{beside, literal, shape},
};
use crate::{Failure, Result, json, refused, rulebook::Arithmetic, schema::Schema, value::Value};

/// Limit: One SQL text.
const MAX_BYTES: usize = 1 << 20;
/// Limit: Names and operators of one SQL text.
const MAX_OPERATORS: usize = 400;
/// Each item of a list takes hundreds of bytes once it is parsed.
/// Limit: Commas of one SQL text, beyond which it is `unsupported` on the reference.
const MAX_COMMAS: usize = 20_000;

pub fn parse(sql: &str, schema: &Schema, arithmetic: Arithmetic) -> Result<Filter> {
    Binder { schema, arithmetic }.filter(&expression(sql)?)
}

/// The value that `SET column = sql` stores.
pub fn parse_literal(sql: &str, column_type: &ColumnType) -> Result<Value> {
    let expression = expression(sql)?;
    let value = beside(&expression, column_type.cells()).or_else(|| literal(&expression));
    let value = value.ok_or_else(|| outside_subset(&expression))?;
    let value = match (column_type.cells(), value.as_exact()) {
        (Cells::Decimal(_), Some((digits, scale))) => Value::Decimal(digits, scale),
        _ => value,
    };
    Value::from_cell(&value.to_cell(), column_type)
}

fn expression(sql: &str) -> Result<Expr> {
    if sql.len() > MAX_BYTES {
        return Err(refused(format!("SQL text may have at most {MAX_BYTES} bytes")));
    }
    if sql.matches(',').count() > MAX_COMMAS {
        return Err(Failure::Unsupported("the SQL lists too many values for the reference".to_owned()));
    }
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize().map_err(refused)?;
    // The parser bounds parentheses, but not chains such as `a OR a OR ...`, which later steps walk recursively.
    if tokens.iter().filter(|token| may_be_operator(token)).count() > MAX_OPERATORS {
        return Err(refused(format!("SQL text may have at most {MAX_OPERATORS} names and operators")));
    }
    let mut parser = Parser::new(&GenericDialect).with_tokens(tokens);
    let expression = parser.parse_expr().map_err(refused)?;
    parser.expect_token(&Token::EOF).map_err(refused)?;
    Ok(expression)
}

fn may_be_operator(token: &Token) -> bool {
    !matches!(
        token,
        Token::Whitespace(_)
            | Token::Comma
            | Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::LParen
            | Token::RParen
    )
}

fn outside_subset(expression: &Expr) -> Failure {
    Failure::Unsupported(format!("`{expression}` is outside the SQL subset"))
}

/// The lower-case name and the arguments of a function call.
fn call(expression: &Expr) -> Option<(String, Vec<&Expr>)> {
    let Expr::Function(function) = expression else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    let plain = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Some(argument),
        _ => None,
    });
    Some((function.name.to_string().to_lowercase(), plain.collect::<Option<_>>()?))
}

/// A call of two arguments, the second of which is a literal.
fn binary_call(expression: &Expr) -> Option<(String, &Expr, Value)> {
    let (name, arguments) = call(expression)?;
    let &[first, second] = arguments.as_slice() else { return None };
    Some((name, first, literal(second)?))
}

fn negate_if(negated: bool, filter: Filter) -> Filter {
    if negated { Filter::Not(Box::new(filter)) } else { filter }
}

fn comparable(a: Cells, b: Cells) -> bool {
    match a {
        Cells::Integer | Cells::Float => matches!(b, Cells::Integer | Cells::Float),
        Cells::Text | Cells::Bool | Cells::Single | Cells::Decimal(_) => a == b,
        Cells::Bytes | Cells::Date | Cells::Instant(_) => a == b,
        Cells::Document | Cells::List(_) | Cells::Vector(..) | Cells::Shape(_) | Cells::Struct(_) => false,
    }
}

/// Whether a list of `item` can be searched for this literal.
fn is_label(label: &Value, item: &ColumnType) -> bool {
    let pair = (item.cells(), label);
    matches!(pair, (_, Value::Null) | (Cells::Text, Value::Text(_)) | (Cells::Integer, Value::Int(_)))
}

struct Binder<'a> {
    schema: &'a Schema,
    arithmetic: Arithmetic,
}

impl<'a> Binder<'a> {
    fn filter(&self, expression: &Expr) -> Result<Filter> {
        let is = |inner, truth| Ok(Filter::Is(Box::new(self.filter(inner)?), Some(truth)));
        match expression {
            Expr::Nested(inner) => self.filter(inner),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => Ok(negate_if(true, self.filter(expr)?)),
            Expr::BinaryOp { left, op: Op::And, right } => {
                Ok(Filter::And(vec![self.filter(left)?, self.filter(right)?]))
            }
            Expr::BinaryOp { left, op: Op::Or, right } => Ok(Filter::Or(vec![self.filter(left)?, self.filter(right)?])),
            Expr::BinaryOp { left, op, right } => self.comparison(left, op, right),
            Expr::Between { expr, negated, low, high } => {
                let ends = vec![self.comparison(expr, &Op::GtEq, low)?, self.comparison(expr, &Op::LtEq, high)?];
                Ok(negate_if(*negated, Filter::And(ends)))
            }
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                let choices = list.iter().map(|choice| self.comparison(expr, &Op::Eq, choice));
                Ok(negate_if(*negated, Filter::Or(choices.collect::<Result<_>>()?)))
            }
            Expr::IsNull(inner) => self.is_null(inner),
            Expr::IsNotNull(inner) => Ok(negate_if(true, self.is_null(inner)?)),
            Expr::IsTrue(inner) => is(inner, true),
            Expr::IsFalse(inner) => is(inner, false),
            Expr::IsNotTrue(inner) => Ok(negate_if(true, is(inner, true)?)),
            Expr::IsNotFalse(inner) => Ok(negate_if(true, is(inner, false)?)),
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                match (self.operand(expr)?, literal(pattern)) {
                    ((operand, Cells::Text), Some(Value::Text(pattern))) => {
                        Ok(negate_if(*negated, Filter::Test(operand, Test::Like(pattern))))
                    }
                    _ => Err(outside_subset(expression)),
                }
            }
            _ => self.function_or_flag(expression),
        }
    }

    fn is_null(&self, inner: &Expr) -> Result<Filter> {
        match self.operand(inner) {
            Err(Failure::Unsupported(_)) => Ok(Filter::Is(Box::new(self.filter(inner)?), None)),
            operand => Ok(Filter::Test(operand?.0, Test::IsNull)),
        }
    }

    fn comparison(&self, left: &Expr, op: &Op, right: &Expr) -> Result<Filter> {
        let unsupported = || Failure::Unsupported(format!("`{left} {op} {right}` is outside the SQL subset"));
        let (wanted, negated) = match op {
            Op::Eq => (Ordering::Equal, false),
            Op::NotEq => (Ordering::Equal, true),
            Op::Lt => (Ordering::Less, false),
            Op::GtEq => (Ordering::Less, true),
            Op::Gt => (Ordering::Greater, false),
            Op::LtEq => (Ordering::Greater, true),
            _ => return Err(unsupported()),
        };
        let (left, right) = (&self.worked_out(left), &self.worked_out(right));
        let (left, wanted, right) =
            if literal(left).is_some() { (right, wanted.reverse(), left) } else { (left, wanted, right) };
        let (operand, left_type) = self.operand(left)?;
        let filter = match literal(right) {
            Some(Value::Null) => return Ok(Filter::Constant(None)),
            Some(_) => Filter::Test(operand, Test::Compares(wanted, beside(right, left_type).ok_or_else(unsupported)?)),
            None => match self.operand(right)? {
                (other, right_type) if comparable(left_type, right_type) => Filter::Columns(operand, wanted, other),
                _ => return Err(unsupported()),
            },
        };
        Ok(negate_if(negated, filter))
    }

    /// Puts its value in place of arithmetic on integers (QRY-13).
    fn worked_out(&self, expression: &Expr) -> Expr {
        let number = |value: i64| Expr::value(sqlparser::ast::Value::Number(value.to_string(), false));
        // A plain `-0` keeps its sign.
        self.integer(expression).filter(|_| literal(expression).is_none()).map_or_else(|| expression.clone(), number)
    }

    fn integer(&self, expression: &Expr) -> Option<i64> {
        match expression {
            Expr::Nested(inner) => self.integer(inner),
            Expr::BinaryOp { left, op: op @ (Op::Plus | Op::Minus | Op::Multiply), right } => {
                (self.arithmetic)(self.integer(left)?, op.to_string().parse().ok()?, self.integer(right)?)
            }
            other => literal(other)?.as_int(),
        }
    }

    fn function_or_flag(&self, expression: &Expr) -> Result<Filter> {
        if let Some(constant @ (Value::Null | Value::Bool(_))) = literal(expression) {
            return Ok(Filter::Constant(constant.as_bool()));
        }
        if let Some((name, arguments)) = call(expression).filter(|(name, _)| name.starts_with("st_")) {
            return self.spatial(&name, &arguments)?.ok_or_else(|| outside_subset(expression));
        }
        let Some((name, first, second)) = binary_call(expression).filter(|call| !call.0.starts_with("json_")) else {
            return match self.operand(expression)? {
                (flag, Cells::Bool) => Ok(Filter::Test(flag, Test::Compares(Ordering::Equal, Value::Bool(true)))),
                _ => Err(outside_subset(expression)),
            };
        };
        let (operand, operand_type) = self.operand(first)?;
        let are_labels = |labels: &[Value], item| labels.iter().all(|label| is_label(label, item));
        let test = match (name.as_str(), operand_type, second) {
            ("contains" | "starts_with" | "array_has", _, Value::Null) => return Ok(Filter::Constant(None)),
            ("array_has_any" | "array_has_all", Cells::List(_), Value::List(labels)) if labels.is_empty() => {
                return Ok(Filter::Constant(Some(name == "array_has_all")));
            }
            ("contains", Cells::Text, Value::Text(needle)) => Test::Contains(needle),
            ("starts_with", Cells::Text, Value::Text(prefix)) => Test::StartsWith(prefix),
            ("array_has" | "array_contains", Cells::List(item), label) if is_label(&label, item) => {
                Test::HasAny(vec![label])
            }
            ("array_has_any", Cells::List(item), Value::List(labels)) if are_labels(&labels, item) => {
                Test::HasAny(labels)
            }
            ("array_has_all", Cells::List(item), Value::List(labels)) if are_labels(&labels, item) => {
                Test::HasAll(labels)
            }
            _ => return Err(outside_subset(expression)),
        };
        Ok(Filter::Test(operand, test))
    }

    /// A relation between a column of shapes and `st_geomfromtext(...)`, in either order.
    fn spatial(&self, name: &str, arguments: &[&Expr]) -> Result<Option<Filter>> {
        let constant = |argument: &Expr| match call(argument)? {
            (name, text) if name == "st_geomfromtext" && text.len() == 1 => shape(literal(text[0])?.as_text()?),
            _ => None,
        };
        let &[first, second] = arguments else { return Ok(None) };
        let (column, other, is_swapped) = match (constant(first), constant(second)) {
            (None, Some(other)) => (first, other, false),
            (Some(other), None) => (second, other, true),
            _ => return Ok(None),
        };
        let relation = match (name, is_swapped) {
            ("st_intersects", _) => Relation::Intersects,
            ("st_within", false) | ("st_contains", true) => Relation::Within,
            ("st_within", true) | ("st_contains", false) => Relation::Contains,
            _ => return Ok(None),
        };
        let (operand, cells) = self.operand(column)?;
        Ok(matches!(cells, Cells::Shape(_)).then_some(Filter::Test(operand, Test::Relates(relation, other))))
    }

    fn operand(&self, expression: &Expr) -> Result<(Operand, Cells<'a>)> {
        match expression {
            Expr::Nested(inner) => self.operand(inner),
            Expr::Identifier(name) => {
                let field = self.schema.field(&name.value)?;
                Ok((Operand { column: field.id, accessor: None }, field.column_type.cells()))
            }
            Expr::CompoundIdentifier(names) => {
                let path: Vec<&str> = names.iter().map(|name| name.value.as_str()).collect();
                self.operand(&Expr::Identifier(path.join(".").as_str().into()))
            }
            _ => self.accessor(expression),
        }
    }

    fn accessor(&self, expression: &Expr) -> Result<(Operand, Cells<'a>)> {
        let Some((name, document, Value::Text(text))) = binary_call(expression) else {
            return Err(outside_subset(expression));
        };
        let (accessor, result_type) = match DataType::find(|row| row.accessor == Some(&name)) {
            Some(row) => (Accessor::Get { key: text, data_type: row.data_type }, row.column_type.cells()),
            None if name == "json_extract" && json::steps(&text).is_ok() => {
                (Accessor::Extract { path: text }, Cells::Text)
            }
            None => return Err(outside_subset(expression)),
        };
        match self.operand(document)? {
            (operand, Cells::Document) => Ok((Operand { accessor: Some(accessor), ..operand }, result_type)),
            _ => Err(outside_subset(expression)),
        }
    }
}
