//! Finds unknown names in an expression. The interpreter would only find them on a node for which
//! that part of the expression is evaluated.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators};
use cel::{Env, IdedExpr, Program};

use crate::error::Mistake;
use crate::variables::{NOW, Variable, WEEKDAYS};

/// The variables and fields that an expression names.
#[derive(Default)]
pub struct Uses(BTreeSet<(&'static str, &'static str)>);

impl Uses {
    pub fn variable(&self, name: &str) -> bool {
        self.0.iter().any(|(variable, _)| *variable == name)
    }

    pub fn field(&self, variable: &'static str, field: &'static str) -> bool {
        self.0.contains(&(variable, field))
    }
}

/// A mistake, after its byte offset in the source.
type Checked<T = ()> = Result<T, (usize, Mistake)>;

pub fn check(program: &Program, env: &Env, variables: &[Variable]) -> Checked<Uses> {
    let mut checker =
        Checker { program, env, variables, locals: Vec::new(), uses: Uses::default() };
    checker.visit(program.expression())?;
    Ok(checker.uses)
}

/// Walks an expression's syntax tree. It checks each name and function call, and records which
/// variables and fields the expression uses.
struct Checker<'a> {
    program: &'a Program,
    /// The functions and types that an expression may use.
    env: &'a Env,
    /// The variables that the hook provides.
    variables: &'a [Variable],
    /// The names that enclosing macros have bound, such as `k` in `labels.all(k, ...)`, each with
    /// its type if that is known.
    locals: Vec<(&'a str, Option<&'a Variable>)>,
    /// The variables and fields found so far.
    uses: Uses,
}

impl<'a> Checker<'a> {
    fn visit(&mut self, it: &'a IdedExpr) -> Checked {
        match &it.expr {
            Expr::Literal(_) | Expr::Unspecified => Ok(()),
            Expr::Ident(name) => self.name(it, name),
            Expr::Select(SelectExpr { operand, field, .. }) => self.field(operand, field),
            Expr::Call(call) => self.call(it, call),
            Expr::List(list) => list.elements.iter().try_for_each(|it| self.visit(it)),
            Expr::Map(map) => map.entries.iter().try_for_each(|entry| match &entry.expr {
                EntryExpr::MapEntry(it) => self.visit(&it.key).and(self.visit(&it.value)),
                EntryExpr::StructField(it) => self.visit(&it.value),
            }),
            Expr::Struct(message) => Err(self.unknown_name(it, &message.type_name)),
            Expr::Comprehension(it) => {
                self.visit(&it.iter_range)?;
                self.visit(&it.accu_init)?;
                let outer = self.locals.len();
                let item = self.item_of(&it.iter_range).filter(|_| it.iter_var2.is_none());
                self.locals.extend([(it.iter_var.as_str(), item), (it.accu_var.as_str(), None)]);
                self.locals.extend(it.iter_var2.as_deref().map(|name| (name, None)));
                for part in [&it.loop_cond, &it.loop_step, &it.result] {
                    self.visit(part)?;
                }
                self.locals.truncate(outer);
                Ok(())
            }
        }
    }

    fn name(&mut self, it: &IdedExpr, name: &str) -> Checked {
        if let Some(variable) = self.variable(it) {
            self.uses.0.extend(variable.fields.iter().map(|field| (variable.name, *field)));
        } else if self.local(name).is_none() && self.env.types().find_type(name).is_none() {
            return Err(self.unknown_name(it, name));
        }
        Ok(())
    }

    fn field(&mut self, operand: &'a IdedExpr, name: &str) -> Checked {
        let (Expr::Ident(operand_name), Some(variable)) = (&operand.expr, self.variable(operand))
        else {
            return self.visit(operand);
        };
        let Some(field) = variable.fields.iter().find(|field| **field == name) else {
            let offset = self.offset(operand) + operand_name.len() + 1;
            let (variable, known) = (operand_name.clone(), variable.fields.join(", "));
            return Err((offset, Mistake::Field { variable, name: name.into(), known }));
        };
        self.uses.0.insert((variable.name, field));
        Ok(())
    }

    fn call(&mut self, it: &IdedExpr, call: &'a CallExpr) -> Checked {
        let (mut name, mut target) = (call.func_name.clone(), call.target.as_deref());
        match (name.as_str(), &call.args[..]) {
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [operand, key])
                if let Some(key) = text(key) =>
            {
                return self.field(operand, key);
            }
            (operators::EQUALS | operators::NOT_EQUALS | operators::IN, [a, b]) => {
                self.weekday(a, b).and(self.weekday(b, a))?;
                self.optional(a, b).and(self.optional(b, a))?;
                // The interpreter's own maps are equal to none of ours, although ours can equal them.
                if name != operators::IN
                    && matches!((&a.expr, &b.expr), (Expr::Map(_), Expr::Select(_)))
                {
                    return Err((self.offset(a), Mistake::MapOnTheLeft));
                }
            }
            _ => {}
        }
        // In `math.abs(x)`, `math` is a part of the function's name and not a variable.
        if let Some(Expr::Ident(prefix)) = target.map(|it| &it.expr)
            && self.env.function(&format!("{prefix}.{name}")).is_some()
        {
            (name, target) = (format!("{prefix}.{name}"), None);
        }
        target.into_iter().try_for_each(|it| self.visit(it))?;
        // Operators, and the functions that macros expand to, have names that nobody can type.
        if name.starts_with(char::is_alphabetic) && !name.contains('@') {
            let offset = self.offset(it).saturating_sub(name.len());
            self.function(name, target.is_some(), call.args.len()).map_err(|it| (offset, it))?;
        }
        call.args.iter().try_for_each(|it| self.visit(it))
    }

    fn function(&self, name: String, is_method: bool, arguments: usize) -> Result<(), Mistake> {
        let Some(function) = self.env.function(&name) else { return Err(Mistake::Function(name)) };
        let wanted = (is_method, arguments + usize::from(is_method));
        let mut forms =
            function.overloads().map(|it| (it.is_member_function(), it.arg_types().len()));
        if forms.any(|form| form == wanted) { Ok(()) } else { Err(Mistake::Arguments(name)) }
    }

    /// Refuses `now.weekday == "friday"`, which would be false on every day with no error.
    fn weekday(&self, a: &IdedExpr, b: &IdedExpr) -> Checked {
        let Expr::Select(SelectExpr { operand, field, .. }) = &a.expr else { return Ok(()) };
        if field != "weekday" || self.variable(operand).is_none_or(|it| it.name != NOW) {
            return Ok(());
        }
        let values = match &b.expr {
            Expr::List(list) => &list.elements[..],
            _ => std::slice::from_ref(b),
        };
        let mut literals = values.iter().filter(|it| matches!(it.expr, Expr::Literal(_)));
        match literals.find(|it| text(it).is_none_or(|day| !WEEKDAYS.contains(&day))) {
            Some(wrong) => Err((self.offset(wrong), Mistake::Weekday(WEEKDAYS.join(", ")))),
            None => Ok(()),
        }
    }

    /// Refuses `node.labels[?"tier"] == "db"`, which would be false for every node with no error.
    fn optional(&self, a: &IdedExpr, b: &IdedExpr) -> Checked {
        let is_optional = matches!(&a.expr, Expr::Call(call) if [operators::OPT_INDEX, operators::OPT_SELECT].contains(&&*call.func_name));
        match is_optional && matches!(b.expr, Expr::Literal(_) | Expr::List(_)) {
            true => Err((self.offset(b), Mistake::Optional)),
            false => Ok(()),
        }
    }

    /// Returns the type of a name that has fields. A macro's name hides the hook's variable.
    fn variable(&self, it: &IdedExpr) -> Option<&'a Variable> {
        let Expr::Ident(name) = &it.expr else { return None };
        self.local(name).unwrap_or_else(|| self.variables.iter().find(|it| it.name == name))
    }

    fn local(&self, name: &str) -> Option<Option<&'a Variable>> {
        self.locals.iter().rfind(|(other, _)| *other == name).map(|(_, variable)| *variable)
    }

    /// Returns the type of the items of a list such as `node.taints`.
    fn item_of(&self, list: &IdedExpr) -> Option<&'a Variable> {
        let Expr::Select(SelectExpr { operand, field, .. }) = &list.expr else { return None };
        self.variable(operand)?.lists.iter().find(|(name, _)| name == field).map(|(_, item)| item)
    }

    fn unknown_name(&self, it: &IdedExpr, name: &str) -> (usize, Mistake) {
        let known = self.variables.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
        (self.offset(it), Mistake::Name { name: name.into(), known })
    }

    fn offset(&self, it: &IdedExpr) -> usize {
        self.program.source_info().offset_for(it.id).map_or(0, |(start, _)| start as usize)
    }
}

fn text(it: &IdedExpr) -> Option<&str> {
    match &it.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
