fn main() -> anyhow::Result<()> {
    nodeward_plugin_builder::embed("plugins/ranges")
}
