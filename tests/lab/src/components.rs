//! Policies for tests: those that are built from Rust, and those that no toolchain would make.

use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

macro_rules! built {
    ($($constant:ident = $name:literal,)*) => {$(
        pub const $constant: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm"));
    )*};
}

built! {
    UNRULY_POLICY = "unruly",
    TAGGER_POLICY = "tagger",
    GREEDY_POLICY = "greedy",
    CIDR_PROBE = "probe-cidr",
    DRAIN_PROBE = "probe-drain",
    HEALTH_PROBE = "probe-health",
    LABELS_PROBE = "probe-labels",
    NUMA_ALIGNED = "numa-aligned",
    ONE_OF_A_QUORUM = "one-of-a-quorum",
    RACK_BY_RACK = "rack-by-rack",
    STORAGE_HEALTHY = "storage-healthy",
}

/// The number of locals and of nested loops in a function that is slow to compile. The compiler's
/// time and memory grow faster than the square of this.
const LOOP_DEPTH: usize = 2500;

const WIT: &str = include_str!("../../../wit/policy.wit");

const CLOCKS: &str = "package wasi:clocks@0.2.0;
    interface monotonic-clock { resource pollable; subscribe-duration: func(when: u64) -> pollable; }";

const HTTP: &str = "package wasi:http@0.2.0; interface outgoing-handler { handle: func(); }";

/// The same policy under another digest, so that it has to be compiled again.
pub fn stamped(wasm: &[u8], stamp: u32) -> Vec<u8> {
    // A custom section of six bytes, named `n`.
    [wasm, &[0, 6, 1, b'n'], &stamp.to_le_bytes()].concat()
}

/// The same policy with a custom section of this many bytes, so that a copy of it shows in memory.
pub fn padded(wasm: &[u8], bytes: usize) -> Vec<u8> {
    let text = format!(r#"(component (@custom "padding" "{}"))"#, "x".repeat(bytes));
    let [with, without] = [&text, "(component)"].map(|text| wat::parse_str(text).unwrap());
    [wasm, &with[without.len()..]].concat()
}

/// A `cidr` policy of a few instructions, which gives each node a block of the flags' range.
pub struct Handmade {
    length: u8,
    version: &'static str,
    /// WIT that is added to the interface `host`, and to the world.
    host_functions: &'static str,
    world_imports: &'static str,
    /// WebAssembly text that is added to the module.
    imports: String,
    decide_prologue: &'static str,
    slow_functions: String,
}

impl Handmade {
    pub fn giving(length: u8) -> Self {
        Self {
            length,
            version: "0.1.1",
            host_functions: "",
            world_imports: "",
            imports: String::new(),
            decide_prologue: "",
            slow_functions: String::new(),
        }
    }

    pub fn for_contract(self, version: &'static str) -> Self {
        Self { version, ..self }
    }

    /// It imports `host.later`, which this contract is supposed to have added.
    pub fn for_grown_contract(self, version: &'static str) -> Self {
        let imports = format!(r#"(import "nodeward:policy/host@{version}" "later" (func))"#);
        Self { version, host_functions: "later: func();", imports, ..self }
    }

    /// For an hour, in each call.
    pub fn sleeping(self) -> Self {
        Self {
            world_imports: "import wasi:clocks/monotonic-clock@0.2.0;",
            imports: r#"(import "wasi:clocks/monotonic-clock@0.2.0" "subscribe-duration"
                (func $sleep (param i64) (result i32)))"#
                .into(),
            decide_prologue: "(drop (call $sleep (i64.const 3600000000000)))",
            ..self
        }
    }

    pub fn importing_http(self) -> Self {
        Self {
            world_imports: "import wasi:http/outgoing-handler@0.2.0;",
            imports: r#"(import "wasi:http/outgoing-handler@0.2.0" "handle" (func))"#.into(),
            ..self
        }
    }

    /// Adds this many functions that are slow to compile: each has many locals, all alive in as many nested loops.
    pub fn slow_to_compile(self, functions: usize) -> Self {
        let size = LOOP_DEPTH;
        let each = |text: &dyn Fn(usize) -> String| (0..size).map(text).collect::<String>();
        let locals = "(local i32) ".repeat(size);
        let open = each(&|n| format!("loop (local.set {n} (i32.load (local.get {}))) ", n + 1));
        let close = each(&|n| format!("(br_if 0 (local.get {n})) end "));
        let function =
            |n| format!(r#"(func (export "tangle{n}") (param i32) {locals}{open}{close})"#);
        Self { slow_functions: (0..functions).map(function).collect(), ..self }
    }

    pub fn build(&self) -> Vec<u8> {
        let wit = WIT
            .replace("policy@0.1.1;", &format!("policy@{};", self.version))
            .replace("interface host {", &format!("interface host {{ {}", self.host_functions))
            .replace(
                "world cidr-policy {",
                &format!("world cidr-policy {{ {}", self.world_imports),
            );
        let mut resolve = Resolve::new();
        let packages = [CLOCKS, HTTP, &wit].map(|text| resolve.push_str("it.wit", text).unwrap());
        let world = resolve.select_world(&packages[2..], Some("cidr-policy")).unwrap();
        let mut module = wat::parse_str(self.text()).unwrap();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    /// Results are returned by address: `load`'s is at 16, and `decide`'s, all zeros, at 32.
    fn text(&self) -> String {
        let Self { length, version, imports, decide_prologue, slow_functions, .. } = self;
        let [host, cidr, hook] =
            ["host", "cidr", "cidr-hook"].map(|name| format!("nodeward:policy/{name}@{version}"));
        format!(
            r#"(module {imports}
              (import "[export]{hook}" "[resource-new]policy" (func $new (param i32) (result i32)))
              (import "{host}" "[resource-drop]context" (func $drop-context (param i32)))
              (import "{cidr}" "[resource-drop]request" (func $drop-request (param i32)))
              (import "{cidr}" "[resource-drop]answer" (func $drop-answer (param i32)))
              (import "{cidr}" "[method]answer.prefer" (func $prefer (param i32 i32 i32 i32 i32) (result i32)))
              (import "{cidr}" "[method]choice.set-block-length" (func $set-length (param i32 i32 i32)))
              (memory (export "memory") 1)
              (data (i32.const 0) "--cluster-cidr")
              (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 64))
              (func (export "{hook}#[static]policy.load") (param i32 i32) (param $context i32) (result i32)
                (call $drop-context (local.get $context))
                (i32.store (i32.const 20) (call $new (i32.const 0)))
                (i32.const 16))
              (func (export "{hook}#[method]policy.decide") (param i32) (param $request i32) (param $answer i32) (result i32)
                {decide_prologue}
                (call $prefer (local.get $answer) (i32.const 0) (i32.const 14) (i32.const 0) (i32.const 0))
                (call $set-length (i32.const 0) (i32.const {length}))
                (call $drop-request (local.get $request))
                (call $drop-answer (local.get $answer))
                (i32.const 32))
              {slow_functions})"#
        )
    }
}

/// The functions of `nodeward:policy` that a component could import for its world, and does not.
pub fn imports_left_out(wasm: &[u8], world: &str) -> Vec<String> {
    let functions = |resolve: &Resolve, world| -> Vec<String> {
        let interfaces = resolve.worlds[world].imports.values().filter_map(|item| match item {
            wit_parser::WorldItem::Interface { id, .. } => Some(&resolve.interfaces[*id]),
            _ => None,
        });
        interfaces.flat_map(|interface| interface.functions.keys().cloned()).collect()
    };
    let mut resolve = Resolve::new();
    let package = resolve.push_str("policy.wit", WIT).unwrap();
    let mut all = functions(&resolve, resolve.select_world(&[package], Some(world)).unwrap());
    let wit_component::DecodedWasm::Component(resolve, world) =
        wit_component::decode(wasm).unwrap()
    else {
        panic!("it is not a component");
    };
    let imported = functions(&resolve, world);
    all.retain(|name| !imported.contains(name));
    all
}
