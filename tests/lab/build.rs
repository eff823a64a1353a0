fn main() -> anyhow::Result<()> {
    nodeward_plugin_builder::embed("tests/unruly")
}
