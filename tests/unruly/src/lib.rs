//! A `cidr` policy that does what a node's `misbehave` label says, and otherwise takes any range.

use std::cell::RefCell;
use std::hint::black_box;

use nodeward_sdk::cidr::{Answer, Family, Policy, Request};
use nodeward_sdk::{Context, Level, Node, Result, log};

struct Unruly {
    settings: Settings,
    kept: RefCell<Option<Node>>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    on_load: Option<String>,
    /// For nodes without the label.
    misbehave: Option<String>,
    length: Option<u8>,
}

nodeward_sdk::export!(cidr, Unruly);

impl Policy for Unruly {
    type Settings = Settings;

    fn load(settings: Settings, context: &Context) -> Result<Self> {
        match settings.on_load.as_deref() {
            Some("loop") => spin(),
            Some("warn") => context.warn(&format!("{} is uneasy", context.name())),
            _ => {}
        }
        Ok(Self { settings, kept: RefCell::default() })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let node = request.node();
        let range = request.ranges().into_iter().next().ok_or("no ranges")?;
        let choice = answer.prefer(&range.name(), "it is the first");
        if let Some(length) = self.settings.length {
            choice.set_block_length(Family::Ipv4, length);
        }
        let how = node.label("misbehave").or(self.settings.misbehave.clone());
        match how.unwrap_or_default().as_str() {
            "loop" => spin(),
            "log-and-loop" => {
                log(Level::Warn, "this call never ends");
                spin()
            }
            "toil" => (0..5_000_000).for_each(|n| _ = black_box(n)),
            "dawdle" => {
                (0..200_000_000).for_each(|n| _ = black_box(n));
                choice.stay_within("10.0.0.0/24");
            }
            "panic" => panic!("no thanks, {}", node.name()),
            "error" => return Err("not\ntoday \x1b[31m".into()),
            "recurse" => _ = recurse(0),
            "hoard-memory" => loop {
                std::mem::forget(black_box(Vec::<u8>::with_capacity(1 << 20)));
            },
            "hoard-handles" => loop {
                std::mem::forget(request.node());
            },
            "leak-handles" => (0..4000).for_each(|_| std::mem::forget(request.node())),
            "flood-choices" => loop {
                answer.prefer("a", "");
            },
            "flood-text" => loop {
                answer.wait(&"x".repeat(10_000));
            },
            "huge-string" => answer.wait(&"x".repeat(2 << 20)),
            "flood-log" => (0..10_000).for_each(|_| log(Level::Warn, "chatter\nforged")),
            "busy-host" => loop {
                range.free_blocks(Family::Ipv4);
            },
            "keep-handle" => _ = self.kept.replace(Some(node)),
            "use-kept-handle" => _ = self.kept.borrow().as_ref().map(Node::name),
            "outside" => choice.stay_within("192.0.2.0/24"),
            "echo" => return Err(echo(request).into()),
            _ => {}
        }
        Ok(())
    }
}

/// Calls the getters that the built-in policy does not.
fn echo(request: &Request) -> String {
    let (node, range) = (request.node(), request.ranges().remove(0));
    let taints: Vec<_> =
        node.taints().into_iter().map(|t| (t.key, t.value, t.effect as u8)).collect();
    format!(
        "{:?}",
        (
            (node.created(), node.labels(), node.annotation("note"), node.annotations()),
            (taints, node.provider_id(), node.capacity("memory")),
            (range.label("tier"), range.free_blocks(Family::Ipv4), request.held_by("rack", "r1")),
        )
    )
}

fn spin() -> ! {
    loop {
        black_box(());
    }
}

fn recurse(depth: u32) -> u32 {
    // The call is indirect, so that the compiler cannot turn it into a loop.
    let next: fn(u32) -> u32 = recurse;
    static NEXT: std::sync::OnceLock<fn(u32) -> u32> = std::sync::OnceLock::new();
    NEXT.get_or_init(|| next)(depth + 1).rotate_left(depth)
}
