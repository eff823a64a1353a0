//! Downloads whatever the tests need that is not in the cache yet.

fn main() -> anyhow::Result<()> {
    ["etcd", "kube-apiserver", "kubectl"]
        .into_iter()
        .try_for_each(|name| nodeward_lab::assets::program(name).map(drop))
}
