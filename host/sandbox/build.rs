fn main() -> anyhow::Result<()> {
    nodeward_plugin_builder::embed(
        &["cel", "nfd", "ranges", "spread"],
        &["plugins/cel", "plugins/nfd", "plugins/ranges", "plugins/spread"],
    )
}
