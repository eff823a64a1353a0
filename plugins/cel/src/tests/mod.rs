mod cidr;
mod drain_order;
mod labels;
mod node_health;
mod refusals;
