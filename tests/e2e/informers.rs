//! When a cache that must list again may trust its watch instead.

use nodeward_lab::{ControlPlane, Injected};
use nodeward_runtime::{Cache, Client, Collection};

use crate::support::*;

/// Starts a cache of the names of three Nodes, whose lists take two pages.
async fn watching(lab: &Lab) -> Cache<Value> {
    lab.api.create_all(["a", "b", "c"].map(node)).await;
    let kubeconfig = lab.plane.kubeconfig_via(&lab.proxy.url, User::Admin);
    let client = Client::new(ControlPlane::client_config(&kubeconfig).await.unwrap()).unwrap();
    let name = |json: &str| serde_json::from_str::<Value>(json).unwrap()["metadata"]["name"].take();
    let mut cache =
        Cache::start(&client, Collection::named("v1", "nodes", None).in_pages_of(2), name);
    shows(lab, &mut cache, "d").await;
    cache
}

/// Creates a Node once the cache is synced, and waits until the watch has delivered it.
async fn shows(lab: &Lab, cache: &mut Cache<Value>, name: &str) {
    names(cache).await;
    lab.api.create(node(name)).await;
    until("the watch works", async || names(cache).await.ends_with(name)).await;
}

async fn names(cache: &mut Cache<Value>) -> String {
    let list = until_some("the cache is synced", async || cache.snapshot().ok()).await;
    list.iter().filter_map(|name| name.as_str()).collect()
}

/// Begins a list that gets no further than its first page. Its version is later than any Node's.
async fn relist(lab: &Lab, cache: &Cache<Value>) -> Injected {
    let stall = lab.proxy.inject(Fault::STALL, |it| it.lists(NODES) && it.is_later_page());
    lab.api.create(nodeward_lab::manifests::service_account("default")).await;
    cache.relist();
    stall.caught(1).await;
    stall
}

#[test]
fn a_list_is_given_up_once_the_watch_has_passed_its_version_and_not_before() {
    scenario(async |lab| {
        let mut cache = watching(lab).await;
        let _stall = relist(lab, &cache).await;
        lab.api.get(NODES).await;
        assert!(cache.snapshot().is_err(), "the watch may have died in silence");
        lab.api.create(node("e")).await;
        assert_eq!(names(&mut cache).await, "abcde");
        shows(lab, &mut cache, "f").await;
    });
}

#[test]
fn a_watch_that_has_failed_since_the_last_list_proves_nothing() {
    scenario(async |lab| {
        let mut cache = watching(lab).await;
        let outage = lab.proxy.inject_times(1, Fault::Fail(503), |it| it.watches(NODES));
        lab.proxy.end_watches(NODES);
        outage.caught(1).await;
        shows(lab, &mut cache, "e").await;

        let stall = relist(lab, &cache).await;
        for name in ["f", "g", "h"] {
            lab.api.create(node(name)).await;
        }
        assert!(cache.snapshot().is_err(), "etcd may have been restored meanwhile");
        stall.heal();
        shows(lab, &mut cache, "i").await;
        assert_eq!(names(&mut cache).await, "abcdefghi");
    });
}
