//! A CEL map that asks the host for each entry only when the expression reads it. The host then
//! knows exactly what was read, and asks the policy again only when that changes.

use std::fmt;
use std::sync::{Arc, OnceLock};

use cel::ExecutionError;
use cel::common::traits::{self, Container, Indexer, Iterable, Sizer};
use cel::common::types::{CelInt, CelString, MAP_TYPE, Type};
use cel::common::value::{CowVal, Val};

/// Any CEL value that borrows nothing.
pub type Boxed = Box<dyn Val>;

type Lookup = dyn Fn(&str) -> Option<Boxed> + Send + Sync;

/// A map with text keys. Its keys are always listed in the same order, unlike those of the
/// interpreter's own maps, so an answer that depends on the order does not change between calls.
#[derive(Clone)]
pub struct LazyMap {
    lookup: Arc<Lookup>,
    list_keys: Arc<dyn Fn() -> Vec<String> + Send + Sync>,
    keys: OnceLock<Vec<CelString<'static>>>,
}

impl LazyMap {
    pub fn boxed<T: Send + Sync + 'static>(
        of: &Arc<T>,
        keys: impl Fn(&T) -> Vec<String> + Send + Sync + 'static,
        lookup: impl Fn(&Arc<T>, &str) -> Option<Boxed> + Send + Sync + 'static,
    ) -> Boxed {
        let (for_lookup, for_keys) = (of.clone(), of.clone());
        Box::new(Self {
            lookup: Arc::new(move |key| lookup(&for_lookup, key)),
            list_keys: Arc::new(move || keys(&for_keys)),
            keys: OnceLock::new(),
        })
    }

    fn keys(&self) -> &[CelString<'static>] {
        self.keys.get_or_init(|| (self.list_keys)().into_iter().map(CelString::from).collect())
    }

    fn find(&self, key: &dyn Val) -> Result<Boxed, ExecutionError> {
        let key =
            key.downcast_ref::<CelString>().ok_or_else(|| ExecutionError::UnexpectedType {
                got: key.get_type().name().into(),
                want: "string".into(),
            })?;
        (self.lookup)(key.inner()).ok_or_else(|| ExecutionError::no_such_key(key.inner()))
    }
}

impl fmt::Debug for LazyMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("map")
    }
}

impl Val for LazyMap {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &MAP_TYPE
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let (Some(sizer), Some(entries)) = (other.as_sizer(), other.as_indexer()) else {
            return false;
        };
        let is_same = |key: &CelString| match (self.find(key), entries.get(key)) {
            (Ok(own), Ok(theirs)) => own.equals(theirs.as_ref()),
            _ => false,
        };
        sizer.size() == self.size() && self.keys().iter().all(is_same)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }
}

impl Container for LazyMap {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        Ok(self.find(key).is_ok())
    }
}

impl Indexer for LazyMap {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(CowVal::Owned(self.find(key)?))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.find(key)
    }
}

impl Sizer for LazyMap {
    fn size(&self) -> CelInt {
        (self.keys().len() as i64).into()
    }
}

impl Iterable for LazyMap {
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        Box::new(Keys(self.keys().iter()))
    }
}

struct Keys<'b>(std::slice::Iter<'b, CelString<'static>>);

impl<'b, 'v> traits::Iterator<'b, 'v> for Keys<'b> {
    fn next(&mut self) -> Option<&'b (dyn Val + 'v)> {
        Some(self.0.next()?)
    }
}
