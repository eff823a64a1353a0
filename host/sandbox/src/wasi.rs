//! Stand-ins for WASI 0.2, which most toolchains import whether or not a program uses it.
//!
//! Nothing here reaches the outside or waits: there are no files, arguments or variables, the clocks
//! stand still, random bytes repeat, and what is printed goes to the policy's log. Any other function
//! fails the call. wasmtime-wasi is not used, as its sleeps and sockets would have to be taken out.

use nodeward_model::policy::{Fault, Hook};
use nodeward_model::text::printable;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType,
};
use wasmtime::{Result, StoreContextMut};

use crate::State;
use crate::bindings::host::Level;

const PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

const MAX_BYTES_AT_ONCE: u64 = 64 << 10;

/// Where the monotonic clock stands, in nanoseconds. Go's runtime refuses to start at zero.
const MONOTONIC_NOW: u64 = 1;

/// The host type of every WASI resource. Only the two output streams are told apart.
struct Opaque;
type Handle = Resource<Opaque>;
const OTHER: u32 = 0;
const STDOUT: u32 = 1;
const STDERR: u32 = 2;

type Caller<'a, H> = StoreContextMut<'a, State<H>>;

/// The `stream-error` of `wasi:io/streams`.
#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code)]
    Failed(Handle),
    #[component(name = "closed")]
    Closed,
}

/// The `datetime` of `wasi:clocks/wall-clock`.
#[derive(Clone, Copy, ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

/// Whether this import is a WASI interface that has a stand-in here.
pub(crate) fn provides(import: &str) -> bool {
    interface(import).is_some()
}

/// Returns `io/poll` for `wasi:io/poll@0.2.6`, and None for what has no stand-in.
fn interface(import: &str) -> Option<&str> {
    let (interface, version) = import.strip_prefix("wasi:")?.split_once('@')?;
    (PACKAGES.contains(&interface.split_once('/')?.0) && version.starts_with("0.2."))
        .then_some(interface)
}

/// Defines just what the component imports, under the versions that it names.
pub(crate) fn link<H: Hook>(linker: &mut Linker<State<H>>, component: &Component) -> Result<()> {
    let engine = component.engine();
    for (import, item) in component.component_type().imports(engine) {
        let (Some(interface), ComponentItem::ComponentInstance(items)) =
            (interface(import), item.ty)
        else {
            continue;
        };
        let mut instance = linker.instance(import)?;
        for (name, item) in items.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<Opaque>(), |_, _| Ok(()))?
                }
                ComponentItem::ComponentFunc(_) => define(&mut instance, interface, name)?,
                _ => {}
            }
        }
    }
    Ok(())
}

fn define<H: Hook>(to: &mut LinkerInstance<State<H>>, interface: &str, name: &str) -> Result<()> {
    let open = |stream| move || Handle::new_own(stream);
    match (interface, name) {
        ("cli/environment", "get-environment") => {
            define_function(to, name, Vec::<(String, String)>::new)
        }
        ("cli/environment", "get-arguments") => define_function(to, name, Vec::<String>::new),
        ("cli/environment", "initial-cwd") => define_function(to, name, || None::<String>),
        ("cli/stdin", "get-stdin") => define_function(to, name, open(OTHER)),
        ("cli/stdout", "get-stdout") => define_function(to, name, open(STDOUT)),
        ("cli/stderr", "get-stderr") => define_function(to, name, open(STDERR)),
        (_, "get-terminal-stdin" | "get-terminal-stdout" | "get-terminal-stderr") => {
            define_function(to, name, || None::<Handle>)
        }
        ("filesystem/preopens", "get-directories") => {
            define_function(to, name, Vec::<(Handle, String)>::new)
        }
        ("clocks/wall-clock", "now") => to.func_wrap(name, wall_clock),
        ("clocks/wall-clock", "resolution") => {
            define_function(to, name, || Datetime { seconds: 1, nanoseconds: 0 })
        }
        ("clocks/monotonic-clock", "now") => define_function(to, name, || MONOTONIC_NOW),
        ("clocks/monotonic-clock", "resolution") => define_function(to, name, || 1_u64),
        ("clocks/monotonic-clock", "subscribe-duration") => {
            to.func_wrap(name, |_, (duration,)| sleep(duration))
        }
        ("clocks/monotonic-clock", "subscribe-instant") => {
            to.func_wrap(name, |_, (until,): (u64,)| sleep(until.saturating_sub(MONOTONIC_NOW)))
        }
        ("random/insecure-seed", "insecure-seed") => define_function(to, name, || (1_u64, 2_u64)),
        (_, "get-random-u64" | "get-insecure-random-u64") => {
            to.func_wrap(name, |mut caller: Caller<H>, ()| Ok((caller.data_mut().random.u64(..),)))
        }
        (_, "get-random-bytes" | "get-insecure-random-bytes") => to.func_wrap(name, random_bytes),
        ("io/poll" | "io/streams", _) => define_io(to, interface, name),
        _ => deny(to, interface, name),
    }
}

fn define_io<H: Hook>(
    to: &mut LinkerInstance<State<H>>,
    interface: &str,
    name: &str,
) -> Result<()> {
    match name.trim_start_matches("[method]") {
        "poll" => to.func_wrap(name, |mut caller: Caller<H>, (all,): (Vec<Handle>,)| {
            Ok((caller.data_mut().list((0..all.len() as u32).collect())?,))
        }),
        "pollable.block" => to.func_wrap(name, |_, _: (Handle,)| Ok(())),
        "pollable.ready" => define_method(to, name, || true),
        "input-stream.subscribe" | "output-stream.subscribe" => {
            define_method(to, name, || Handle::new_own(OTHER))
        }
        "input-stream.read" | "input-stream.blocking-read" => {
            to.func_wrap(name, |_, _: (Handle, u64)| Ok((Err::<Vec<u8>, _>(StreamError::Closed),)))
        }
        "output-stream.check-write" => {
            define_method(to, name, || Ok::<_, StreamError>(MAX_BYTES_AT_ONCE))
        }
        "output-stream.flush" | "output-stream.blocking-flush" => {
            define_method(to, name, || Ok::<_, StreamError>(()))
        }
        "output-stream.write" | "output-stream.blocking-write-and-flush" => {
            to.func_wrap(name, print)
        }
        _ => deny(to, interface, name),
    }
}

/// Defines a function that takes no arguments and returns `value()`.
fn define_function<H: Hook, T: Lower + 'static>(
    to: &mut LinkerInstance<State<H>>,
    name: &str,
    value: impl Fn() -> T + Send + Sync + 'static,
) -> Result<()> {
    to.func_wrap(name, move |mut caller: Caller<H>, ()| {
        Ok(caller.data_mut().pay(0).map(|()| (value(),))?)
    })
}

/// Defines a method that takes only its receiver and returns `value()`.
fn define_method<H: Hook, T: Lower + 'static>(
    to: &mut LinkerInstance<State<H>>,
    name: &str,
    value: impl Fn() -> T + Send + Sync + 'static,
) -> Result<()> {
    to.func_wrap(name, move |mut caller: Caller<H>, _: (Handle,)| {
        Ok(caller.data_mut().pay(0).map(|()| (value(),))?)
    })
}

/// Defines a function that fails the call.
fn deny<H: Hook>(to: &mut LinkerInstance<State<H>>, interface: &str, name: &str) -> Result<()> {
    let what = printable(&format!("call {name} of wasi:{interface}"), 200);
    to.func_new(name, move |_, _, _, _| Err(Fault::Denied(what.clone()).into()))
}

/// Returns the request's time where the hook has one, and otherwise the start of 1970.
fn wall_clock<H: Hook>(mut caller: Caller<H>, (): ()) -> Result<(Datetime,)> {
    caller.data_mut().pay(0)?;
    let seconds = caller.data_mut().read_time().unwrap_or(0).try_into().unwrap_or(0);
    Ok((Datetime { seconds, nanoseconds: 0 },))
}

fn sleep(nanoseconds: u64) -> Result<(Handle,)> {
    if nanoseconds > 0 {
        Err(Fault::Denied("sleep".into()).into())
    } else {
        Ok((Handle::new_own(OTHER),))
    }
}

fn random_bytes<H: Hook>(mut caller: Caller<H>, (count,): (u64,)) -> Result<(Vec<u8>,)> {
    if count > MAX_BYTES_AT_ONCE {
        return Err(Fault::Denied(format!("take {count} random bytes at once")).into());
    }
    let (state, mut bytes) = (caller.data_mut(), vec![0; count as usize]);
    state.pay(bytes.len())?;
    state.random.fill(&mut bytes);
    Ok((bytes,))
}

fn print<H: Hook>(
    mut caller: Caller<H>,
    (stream, bytes): (Handle, Vec<u8>),
) -> Result<(Result<(), StreamError>,)> {
    let state = caller.data_mut();
    state.pay(bytes.len())?;
    state.log.print(if stream.rep() == STDERR { Level::Warn } else { Level::Info }, &bytes);
    Ok((Ok(()),))
}
