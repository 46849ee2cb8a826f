//! Filters with fewer parts.

use conformance_spec::model::Step;
use sqlparser::{
    ast::{BinaryOperator, Expr, InTarget, UnaryOperator},
    dialect::GenericDialect,
    parser::Parser,
};

use super::{changed, varying};
use crate::generate::literal;

pub fn simpler_filters(steps: &[Step]) -> Vec<Vec<Step>> {
    fn filter_of(step: &mut Step) -> Option<&mut String> {
        match step {
            Step::Race { step, .. } => filter_of(step),
            Step::Delete(delete) => Some(&mut delete.filter),
            Step::Update(update) => update.filter.as_mut(),
            Step::Query(asked) => asked.query.filter.as_mut(),
            _ => None,
        }
    }
    varying(steps, |step| {
        let parse = |sql: &mut String| Parser::new(&GenericDialect).try_with_sql(sql).ok()?.parse_expr().ok();
        let variant = |simpler: Expr| {
            let mut step = step.clone();
            *filter_of(&mut step)? = simpler.to_string();
            Some(step)
        };
        filter_of(&mut step.clone()).and_then(parse).iter().flat_map(simpler_expressions).filter_map(variant).collect()
    })
}

/// A literal that does not fit its column may have no part in the failure. The values of the first rows do fit.
pub fn fitting_literals(steps: &[Step]) -> Vec<Vec<Step>> {
    let Some(Step::Create(create)) = steps.first() else { return Vec::new() };
    varying(steps, |step| {
        let Step::Query(asked) = step else { return Vec::new() };
        let filter = asked.query.filter.as_deref().filter(|_| asked.expect.may_be_refused).unwrap_or_default();
        let Some((name, _)) = filter.split_once(' ') else { return Vec::new() };
        let at = create.columns.iter().position(|column| column.name == name);
        let cells = at.into_iter().flat_map(|at| create.rows.iter().filter_map(move |row| Some((at, row.get(at)?))));
        let equalities = cells
            .filter(|(_, cell)| !cell.is_null())
            .map(|(at, cell)| format!("{name} = {}", literal(&create.columns[at].column_type, cell)));
        let asking = |filter| changed(asked, |it| (it.query.filter, it.expect.may_be_refused) = (Some(filter), false));
        equalities.chain([format!("{name} IS NOT NULL")]).map(|filter| Step::Query(asking(filter))).collect()
    })
}

fn simpler_expressions(expression: &Expr) -> Vec<Expr> {
    let bare = |inner: &Expr| if let Expr::Nested(bare) = inner { (**bare).clone() } else { inner.clone() };
    let nested = |inner: &Expr| {
        simpler_expressions(&bare(inner)).into_iter().map(|simpler| Box::new(Expr::Nested(Box::new(simpler))))
    };
    match expression {
        Expr::UnaryOp { op: op @ UnaryOperator::Not, expr } => {
            [bare(expr)].into_iter().chain(nested(expr).map(|expr| Expr::UnaryOp { op: *op, expr })).collect()
        }
        Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
            let lefts = nested(left).map(|left| Expr::BinaryOp { left, op: op.clone(), right: right.clone() });
            let rights = nested(right).map(|right| Expr::BinaryOp { left: left.clone(), op: op.clone(), right });
            [bare(left), bare(right)].into_iter().chain(lefts).chain(rights).collect()
        }
        Expr::In { expr, target: InTarget::List(list), negated, .. } => {
            let op = if *negated { BinaryOperator::NotEq } else { BinaryOperator::Eq };
            list.iter()
                .map(|item| Expr::BinaryOp { left: expr.clone(), op: op.clone(), right: Box::new(item.clone()) })
                .collect()
        }
        other => {
            let Some(inner) = tested(&mut other.clone()).cloned() else { return Vec::new() };
            let negated = Expr::UnaryOp { op: UnaryOperator::Not, expr: inner.clone() };
            let around =
                |simpler| changed(other, |whole| tested(whole).into_iter().for_each(|it| it.clone_from(&simpler)));
            [bare(&inner), negated].into_iter().chain(nested(&inner).map(around)).collect()
        }
    }
}

/// The predicate in `(...) IS TRUE` and its like.
fn tested(expression: &mut Expr) -> Option<&mut Box<Expr>> {
    use Expr::*;
    match expression {
        IsNull(inner) | IsNotNull(inner) | IsTrue(inner) | IsNotTrue(inner) | IsFalse(inner) | IsNotFalse(inner) => {
            matches!(**inner, Nested(_)).then_some(inner)
        }
        _ => None,
    }
}
