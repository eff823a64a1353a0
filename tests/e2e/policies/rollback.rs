//! `nodeward rollback`.

use super::*;

#[test]
fn a_rollback_outlasts_a_failover_and_ends_when_the_config_map_changes() {
    scenario(async |lab| {
        let leader = enforcing(lab, FLAGS).await;
        let rollback = |name| lab.nodeward(["rollback", name, "-o", "json"]);
        let first = swap(lab, giving(25), "Running").await;
        assert_says(
            rollback("mine").exits(1).stderr,
            &["policy mine was not rolled back", "before this one"],
        );
        assert_says(
            rollback("main").exits(1).stderr,
            &["there is no ConfigMap nodeward-system/main"],
        );

        let second = swap(lab, giving(26), "Running").await;
        let standby = enforcing(lab, FLAGS).await;
        standby.ready().await;
        let rolled = rollback("mine").json();
        assert_eq!((&rolled["from"], &rolled["to"]), (&second["running"], &first["running"]));
        assert_eq!(next_length(lab).await, 25);

        leader.stop().await;
        assert_eq!(next_length(lab).await, 25);
        // Neither a second rollback nor a sync of the same ConfigMap changes anything.
        assert_eq!(rollback("mine").json()["to"], first["running"]);
        assert_error(&swap(lab, giving(26), "Refused").await, &["rolled back"]);
        assert_eq!(next_length(lab).await, 25);

        swap(lab, giving(27), "Running").await;
        // With no controller, the next one finds the rollback.
        standby.stop().await;
        assert_eq!(rollback("mine").json()["to"], first["running"]);
        let _controller = enforcing(lab, FLAGS).await;
        assert_eq!(next_length(lab).await, 25);
    });
}
