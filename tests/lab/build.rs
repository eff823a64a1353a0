use nodeward_plugin_builder::embed;

fn main() -> anyhow::Result<()> {
    embed(&["greedy", "tagger", "unruly"], &["tests/greedy", "tests/tagger", "tests/unruly"])?;
    embed(&["probe-cidr", "probe-drain", "probe-health", "probe-labels"], &["tests/probes"])?;
    let examples = ["numa-aligned", "one-of-a-quorum", "rack-by-rack", "storage-healthy"];
    examples
        .into_iter()
        .try_for_each(|name| embed(&[name], &[&format!("plugins/examples/{name}/src")]))
}
