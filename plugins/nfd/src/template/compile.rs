//! Parses a template with gotmpl, and rewrites the tree in two ways: to behave as Go does where
//! gotmpl is more lenient, and to make every block charge its fuel before it runs.

use std::collections::BTreeSet;

use gotmpl::parse::{
    ActionNode, BranchNode, CommandNode, Expr, ListNode, Node, Number, Parser, PipeNode, Pos,
    SmolStr,
};
use gotmpl::{FuncMap, MissingKey, Template};

use super::functions::{self, CHARGE, FIELD, SHOW};
use super::gotmpl_error::GotmplError;
use crate::text::Excerpt;

/// The name of the outermost template, as in nfd-master.
pub const MAIN: &str = "";

/// gotmpl's parser limits its depth, except along a chain of `else if`.
const MAX_ELSES: usize = 100;

const MAX_VARIABLES: usize = 64;

const FUEL_PER_NODE: u64 = 200;
const FUEL_PER_OPERAND: u64 = 200;
const FUEL_PER_NAME: u64 = 200;
const FUEL_PER_NAME_BYTE: u64 = 10;
const FUEL_PER_TEMPLATE_CALL: u64 = 1_500;

/// The cost up to which a branch is charged with the block around it, since a charge costs fuel
/// itself.
const MAX_PREPAID_FUEL: u64 = 2_000;

/// The reason why a template does not compile.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    #[error(transparent)]
    Parse(#[from] GotmplError),
    #[error("it says else more than the limit of {MAX_ELSES} times")]
    TooManyElses,
    #[error("it has an {{{{end}}}} too many or too few, or a stray {{{{else}}}}")]
    UnbalancedEnd,
    #[error("line {line}: {:?} is defined twice", name.as_str())]
    DefinedTwice { line: usize, name: Excerpt },
    #[error("line {line}: break and continue must be inside a range")]
    OutsideRange { line: usize },
    #[error("line {line}: it has more than the limit of {MAX_VARIABLES} variables")]
    TooManyVariables { line: usize },
    #[error("line {line}: the variable {name} is not defined")]
    UndefinedVariable { line: usize, name: Excerpt },
    #[error("line {line}: the function {name} is not one that nodeward has")]
    UnknownFunction { line: usize, name: Excerpt },
}

pub fn compile(source: &str) -> Result<Template, CompileError> {
    let (main, definitions) = parse(source)?;
    let mut rewriter = Rewriter::default();
    let mut template = Template::new(MAIN).missing_key(MissingKey::Error);
    let mut defined = BTreeSet::new();
    for (name, mut body) in definitions.into_iter().chain([(MAIN.into(), main)]) {
        if body.is_empty_tree() && defined.contains(&name) {
            continue;
        }
        if !body.is_empty_tree() && !defined.insert(name.clone()) {
            return Err(CompileError::DefinedTwice {
                line: body.pos.line,
                name: Excerpt::of(&name),
            });
        }
        rewriter.variables = vec!["$".into()];
        let cost = rewriter.list(&mut body)?;
        rewriter.insert_charge(&mut body, cost)?;
        template = template.add_parse_tree(&name, body);
    }
    Ok(template.funcs(rewriter.functions))
}

fn parse(source: &str) -> Result<(ListNode, Vec<(SmolStr, ListNode)>), CompileError> {
    if source.matches("else").count() > MAX_ELSES {
        return Err(CompileError::TooManyElses);
    }
    // gotmpl lets `{{- /* */}}` trim what follows it too. A plain comment prevents that.
    let mut source = if source.contains("{{- /*") {
        source.replace("*/}}", "*/}}{{/**/}}")
    } else {
        source.to_owned()
    };
    // gotmpl also accepts a missing `end`, and stops at a stray one. In both cases the action
    // that is appended here does not come out as the last node.
    let end = source.len();
    source.push_str(" {{0}}");

    let parsed = Parser::new(&source, "{{", "}}").and_then(Parser::parse);
    let (mut main, definitions) = parsed.map_err(GotmplError::from)?;
    match main.nodes.pop() {
        Some(Node::Action(last)) if last.pos.offset > end => {}
        _ => return Err(CompileError::UnbalancedEnd),
    }
    Ok((main, definitions.into_iter().map(|it| (it.name, it.body)).collect()))
}

/// The state of one walk over a template's tree. Each method returns the fuel for running its part
/// once, less what that part charges by itself.
#[derive(Default)]
struct Rewriter {
    /// The functions that the template calls.
    functions: FuncMap,
    /// The variables that are in scope.
    variables: Vec<SmolStr>,
    depth: u64,
    is_in_range: bool,
}

impl Rewriter {
    fn list(&mut self, list: &mut ListNode) -> Result<u64, CompileError> {
        let in_scope = self.variables.len();
        self.depth += 1;
        let cost = list.nodes.iter_mut().map(|node| Ok(FUEL_PER_NODE + self.node(node)?)).sum();
        self.depth -= 1;
        self.variables.truncate(in_scope);
        cost
    }

    fn node(&mut self, node: &mut Node) -> Result<u64, CompileError> {
        match node {
            Node::Text(_) | Node::Define(_) => Ok(0),
            Node::List(list) => self.list(list),
            Node::Action(ActionNode { pos, pipe }) => {
                let is_plain_field = matches!(&pipe.commands[..], [only] if is_field(only));
                if pipe.decl.is_empty() && !is_plain_field {
                    pipe.commands.push(call(*pos, SHOW, []));
                }
                self.pipe(pipe)
            }
            Node::If(branch) | Node::With(branch) => self.branch(branch, false),
            Node::Range(branch) => self.branch(branch, true),
            Node::Template(callee) => {
                // Without an argument it sees no data, where gotmpl would hand on the dot.
                let nothing = || pipe(call(callee.pos, "dict", []));
                let argument = self.pipe(callee.pipe.get_or_insert_with(nothing))?;
                Ok(FUEL_PER_TEMPLATE_CALL + 10 * name_cost(&callee.name) + argument)
            }
            Node::Break(_) | Node::Continue(_) if self.is_in_range => Ok(0),
            Node::Break(pos) | Node::Continue(pos) => {
                Err(CompileError::OutsideRange { line: pos.line })
            }
        }
    }

    fn branch(&mut self, branch: &mut BranchNode, is_range: bool) -> Result<u64, CompileError> {
        let (in_scope, was_in_range) = (self.variables.len(), self.is_in_range);
        let head = FUEL_PER_NODE + self.pipe(&mut branch.pipe)?;

        self.is_in_range |= is_range;
        let mut body = self.list(&mut branch.body)?;
        self.is_in_range = was_in_range;
        if is_range {
            // Each iteration sets the loop's variables again.
            body += branch.pipe.decl.iter().map(|name| self.access(name)).sum::<u64>();
        }
        if is_range || body > MAX_PREPAID_FUEL {
            self.insert_charge(&mut branch.body, std::mem::take(&mut body))?;
        }

        let mut otherwise = 0;
        if let Some(list) = &mut branch.else_body {
            otherwise = self.list(list)?;
            if otherwise > MAX_PREPAID_FUEL {
                self.insert_charge(list, std::mem::take(&mut otherwise))?;
            }
        }
        self.variables.truncate(in_scope);
        Ok(head + body.max(otherwise))
    }

    fn pipe(&mut self, pipe: &mut PipeNode) -> Result<u64, CompileError> {
        let operands = pipe.commands.iter_mut().flat_map(|command| &mut command.args);
        let mut cost =
            operands.map(|operand| self.operand(operand)).sum::<Result<u64, CompileError>>()?;
        for name in &pipe.decl {
            if !pipe.is_assign {
                self.declare(pipe.pos, name)?;
            }
            cost += 2 * self.variable(pipe.pos, name)?;
        }
        Ok(cost)
    }

    fn operand(&mut self, operand: &mut Expr) -> Result<u64, CompileError> {
        let cost = match operand {
            Expr::Identifier(pos, name) => self.import(*pos, name).map(|()| 0)?,
            Expr::Field(_, fields) => fields.iter().map(|field| name_cost(field)).sum(),
            Expr::Variable(pos, name, fields) if fields.is_empty() => self.variable(*pos, name)?,
            Expr::Variable(pos, name, fields) => {
                *operand = strict_fields(Expr::Variable(*pos, name.clone(), Vec::new()), fields);
                self.operand(operand)?
            }
            Expr::Chain(_, base, fields) => {
                *operand = strict_fields(std::mem::replace(base, Expr::Nil(NOWHERE)), fields);
                self.operand(operand)?
            }
            Expr::Pipe(_, pipe) => self.pipe(pipe)?,
            Expr::Dot(_) | Expr::String(..) | Expr::Number(..) | Expr::Bool(..) | Expr::Nil(_) => 0,
        };
        Ok(FUEL_PER_OPERAND + cost)
    }

    fn declare(&mut self, pos: Pos, name: &SmolStr) -> Result<(), CompileError> {
        if !self.variables.contains(name) {
            self.variables.push(name.clone());
        }
        if self.variables.len() > MAX_VARIABLES {
            return Err(CompileError::TooManyVariables { line: pos.line });
        }
        Ok(())
    }

    fn variable(&self, pos: Pos, name: &SmolStr) -> Result<u64, CompileError> {
        if !self.variables.contains(name) {
            return Err(CompileError::UndefinedVariable {
                line: pos.line,
                name: Excerpt::of(name),
            });
        }
        Ok(self.access(name))
    }

    /// Returns the cost of reading a variable, whose lookup passes through each enclosing scope.
    fn access(&self, name: &str) -> u64 {
        name_cost(name) * (1 + (self.depth + self.variables.len() as u64) / 4)
    }

    fn import(&mut self, pos: Pos, name: &str) -> Result<(), CompileError> {
        if !matches!(name, "and" | "or") && !self.functions.contains_key(name) {
            let unknown =
                || CompileError::UnknownFunction { line: pos.line, name: Excerpt::of(name) };
            self.functions.insert(name.into(), functions::find(name).ok_or_else(unknown)?);
        }
        Ok(())
    }

    /// Makes a list charge its cost each time that it starts.
    fn insert_charge(&mut self, list: &mut ListNode, cost: u64) -> Result<(), CompileError> {
        let pos = list.pos;
        let cost = Expr::Number(pos, Number::Int(cost as i64));
        list.nodes
            .insert(0, Node::Action(ActionNode { pos, pipe: pipe(call(pos, CHARGE, [cost])) }));
        self.import(pos, CHARGE)
    }
}

const NOWHERE: Pos = Pos { offset: 0, line: 0 };

fn name_cost(name: &str) -> u64 {
    FUEL_PER_NAME + name.len() as u64 * FUEL_PER_NAME_BYTE
}

fn is_field(command: &CommandNode) -> bool {
    matches!(command.args[..], [Expr::Field(..)])
}

/// A field of nil, as in `(first .empty).Name`, is an error in Go but not in gotmpl.
fn strict_fields(base: Expr, fields: &[SmolStr]) -> Expr {
    let pos = base.pos();
    let fields = fields.iter().map(|field| Expr::String(pos, field.as_str().into()));
    Expr::Pipe(pos, pipe(call(pos, FIELD, [base].into_iter().chain(fields))))
}

fn call(pos: Pos, function: &str, arguments: impl IntoIterator<Item = Expr>) -> CommandNode {
    let function = Expr::Identifier(pos, function.into());
    CommandNode { pos, args: [function].into_iter().chain(arguments).collect() }
}

fn pipe(command: CommandNode) -> PipeNode {
    PipeNode { pos: command.pos, decl: Vec::new(), commands: vec![command], is_assign: false }
}
