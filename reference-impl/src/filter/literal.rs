//! SQL literals, and what they are beside a column of some type (SCH-5).

use conformance_spec::model::{Cells, spelling};
use sqlparser::ast::{self, DataType, Expr, UnaryOperator};

use crate::value::{Envelope, Value};

/// Digits of a second in a `timestamp` literal that names no precision.
const DEFAULT_PRECISION: u64 = 6;

/// `None` if the expression is no literal of the spec's subset.
pub fn literal(expression: &Expr) -> Option<Value> {
    let number = |text: &str| {
        let whole = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Unsigned));
        whole.ok().or_else(|| text.parse().map(Value::Float).ok())
    };
    match expression {
        Expr::Nested(inner) => literal(inner),
        Expr::Array(array) => array.elem.iter().map(literal).collect::<Option<_>>().map(Value::List),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if matches!(**expr, Expr::Value(_)) => {
            number(&format!("-{expr}"))
        }
        Expr::Value(value) => match &value.value {
            ast::Value::Null => Some(Value::Null),
            ast::Value::Boolean(flag) => Some(Value::Bool(*flag)),
            ast::Value::Number(text, _) => number(text),
            ast::Value::SingleQuotedString(text) => Some(Value::Text(text.clone())),
            ast::Value::HexStringLiteral(text) => hex::decode(text).ok().map(Value::Bytes),
            _ => None,
        },
        Expr::TypedString(typed) => typed_literal(&typed.data_type, &typed.value.clone().into_string()?),
        _ => None,
    }
}

fn typed_literal(data_type: &DataType, text: &str) -> Option<Value> {
    match data_type {
        DataType::Date => spelling::parse_date(text).map(Value::Date),
        DataType::Timestamp(precision, _) => {
            let unit = 10_i128.pow(9_u64.checked_sub(precision.unwrap_or(DEFAULT_PRECISION))? as u32);
            spelling::parse_instant(text).filter(|nanos| nanos % unit == 0).map(Value::Instant)
        }
        DataType::Decimal(ast::ExactNumberInfo::PrecisionAndScale(_, scale)) => {
            let scale = u8::try_from(*scale).ok()?;
            Some(Value::Decimal(spelling::rescale(spelling::parse_decimal(text)?, scale)?, scale))
        }
        _ => None,
    }
}

/// The literal as a column with these cells takes it. `None` if the spec does not compare the two.
pub fn beside(expression: &Expr, cells: Cells) -> Option<Value> {
    let value = literal(expression)?;
    let spelled = || expression.to_string().trim_matches(['(', ')']).to_owned();
    match (cells, &value) {
        (Cells::Single, Value::Int(_) | Value::Unsigned(_) | Value::Float(_)) => {
            Some(Value::Float((value.as_float()? as f32).into()))
        }
        (Cells::Decimal(_), Value::Float(_)) => {
            spelling::parse_decimal(&spelled()).map(|(digits, scale)| Value::Decimal(digits, scale))
        }
        // Whose clock such a literal reads is left open.
        (Cells::Instant(true), Value::Date(_) | Value::Instant(_)) => {
            spelled().split('\'').nth(1).is_some_and(spelling::has_offset).then_some(value)
        }
        (_, Value::Null)
        | (Cells::Integer | Cells::Float, Value::Int(_) | Value::Unsigned(_) | Value::Float(_))
        | (Cells::Decimal(_), Value::Int(_) | Value::Unsigned(_) | Value::Decimal(..))
        | (Cells::Date | Cells::Instant(_), Value::Date(_) | Value::Instant(_))
        | (Cells::Bool, Value::Bool(_))
        | (Cells::Text, Value::Text(_))
        | (Cells::Bytes, Value::Bytes(_)) => Some(value),
        _ => None,
    }
}

/// Well-known text of a point, or of a rectangle whose sides are parallel to the axes (SEA-10).
pub fn shape(text: &str) -> Option<Envelope> {
    let (kind, rest) = text.split_once('(')?;
    let corner = |pair: &str| {
        let (x, y) = pair.trim().split_once(' ')?;
        Some([x.parse::<f64>().ok()?, y.trim().parse().ok()?]).filter(|corner| corner.iter().all(|it| it.is_finite()))
    };
    let corners: Vec<[f64; 2]> = rest.trim_matches(['(', ')', ' ']).split(',').map(corner).collect::<Option<_>>()?;
    match (kind.trim().to_ascii_uppercase().as_str(), corners.as_slice()) {
        ("POINT", &[[x, y]]) => Some([x, y, x, y]),
        ("POLYGON", &[a, b, c, d, end]) if end == a && a[0] != c[0] && a[1] != c[1] => {
            let others = [[a[0], c[1]], [c[0], a[1]]];
            ([b, d] == others || [d, b] == others)
                .then(|| [a[0].min(c[0]), a[1].min(c[1]), a[0].max(c[0]), a[1].max(c[1])])
        }
        _ => None,
    }
}
