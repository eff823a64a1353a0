fn main() -> anyhow::Result<()> {
    ["tests/tagger", "tests/unruly"].into_iter().try_for_each(nodeward_plugin_builder::embed)
}
