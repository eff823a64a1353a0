fn main() -> anyhow::Result<()> {
    ["tests/greedy", "tests/tagger", "tests/unruly"]
        .into_iter()
        .try_for_each(nodeward_plugin_builder::embed)
}
