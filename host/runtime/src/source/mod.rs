//! Where jobs get their objects.
//!
//! A job says once what it reads, in a function that takes any [`Source`]. The controller gives it
//! [`Informers`]. The commands give it a [`OneShot`], which lists a cluster once, reads files, or lays
//! files over a cluster, and which can record what was read as a test case.

mod brake;
mod informers;
mod kind;
mod one_shot;

use kube::Resource;
use nodeward_model::UnixTime;
use nodeward_model::list::List;

pub use informers::{InformerPool, Informers};
pub use kind::Kind;
pub use one_shot::{Document, Layer, OneShot, SourceError};

use crate::Collection;

/// Gives out the objects of a cluster, and the time.
#[expect(async_fn_in_trait, reason = "no caller sends these futures to another thread")]
pub trait Source {
    type Error;

    /// Returns every object of a collection, sorted by `namespace/name`. It never returns a part.
    ///
    /// To read several collections, join the calls. An informer starts with the first call for its
    /// collection, so a `?` between two calls would make one list wait for the other.
    async fn list<T: Object>(&self, collection: Collection) -> Result<List<T>, Self::Error>;

    fn now(&self) -> UnixTime;
}

/// A Kubernetes object, cut down to the fields that decisions use.
pub trait Object: PartialEq + Send + Sync + Sized + 'static {
    type Kind: Resource<DynamicType = ()>;

    /// Returns a function that decodes one object's JSON. An object that cannot be read must come
    /// out as unknown, because leaving it out would make it look deleted.
    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static;

    /// The collection of all objects of this kind.
    fn all() -> Collection {
        Collection::of::<Self::Kind>()
    }

    /// Why the API server would refuse this object, if it comes from a file.
    fn refusal(&self) -> Option<&str> {
        None
    }

    /// What the cluster would have after this object from a file was applied over the live one.
    fn applied_over(self, _live: &Self) -> Self {
        self
    }
}
