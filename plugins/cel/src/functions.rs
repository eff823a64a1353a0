//! The functions that expressions may call: CEL's own, and `quantity` and `version`.

use std::any::Any;
use std::cmp::Ordering;

use cel::common::traits::Comparer;
use cel::common::types::{CelBool, CelDouble, CelString, Kind, STRING_TYPE, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, extensions};
use nodeward_sdk::{Version, quantity};

type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Returned<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_extension(extensions::math)?;
    env.add_overload("quantity", "quantity_string", vec![STRING_TYPE], parse_quantity)?;
    env.add_overload("version", "version_string", vec![STRING_TYPE], parse_version)?;
    // The interpreter's own `matches` would add a far larger regex engine to the module.
    env.add_member_overload("matches", "matches_string", STRING_TYPE, vec![STRING_TYPE], matches)?;
    env.add_overload("matches", "matches", vec![STRING_TYPE, STRING_TYPE], matches)?;
    Ok(env)
}

fn parse_quantity<'b, 'v>(arguments: Arguments<'b, 'v>) -> Returned<'b, 'v> {
    let text = text(&arguments, 0)?;
    let amount = quantity::parse(text).ok_or_else(|| is_not("quantity", text))?;
    Ok(CowVal::owned(CelDouble::from(amount)))
}

fn parse_version<'b, 'v>(arguments: Arguments<'b, 'v>) -> Returned<'b, 'v> {
    let text = text(&arguments, 0)?;
    Ok(CowVal::owned(CelVersion(Version::parse(text).ok_or_else(|| is_not("version", text))?)))
}

fn matches<'b, 'v>(arguments: Arguments<'b, 'v>) -> Returned<'b, 'v> {
    let pattern = regex_lite::Regex::new(text(&arguments, 1)?);
    let pattern = pattern.map_err(|error| {
        ExecutionError::function_error(
            "matches",
            format!("the pattern of matches is invalid: {error}"),
        )
    })?;
    Ok(CowVal::owned(CelBool::from(pattern.is_match(text(&arguments, 0)?))))
}

fn text<'a>(arguments: &'a [CowVal], place: usize) -> Result<&'a str, ExecutionError> {
    let text = arguments.get(place).and_then(|it| it.downcast_ref::<CelString>());
    Ok(text.ok_or(ExecutionError::MissingArgumentOrTarget)?.inner())
}

fn is_not(function: &str, text: &str) -> ExecutionError {
    ExecutionError::function_error(function, format!("{text:?} is not a {function}"))
}

static VERSION_TYPE: Type = Type::simple_type(Kind::Opaque, "version");

/// What `version` returns. Versions can be compared with each other.
#[derive(Clone, Copy, Debug)]
pub struct CelVersion(pub Version);

impl StaticVal for CelVersion {}

impl Val for CelVersion {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &VERSION_TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.compare(other) == Ok(Ordering::Equal)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(*self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Comparer for CelVersion {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        let version =
            other.downcast_ref::<Self>().ok_or_else(|| ExecutionError::UnexpectedType {
                got: other.get_type().name().into(),
                want: VERSION_TYPE.name().into(),
            })?;
        Ok(self.0.cmp(&version.0))
    }
}
