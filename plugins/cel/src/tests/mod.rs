mod cidr;
mod drain_order;
mod labels;
mod refusals;
