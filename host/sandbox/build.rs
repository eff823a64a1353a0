fn main() -> anyhow::Result<()> {
    nodeward_plugin_builder::embed(
        &["nfd", "ranges", "spread"],
        &["plugins/nfd", "plugins/ranges", "plugins/spread"],
    )
}
