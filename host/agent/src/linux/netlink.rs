//! The few netlink requests that sysfs has no file for. The agent must be on the host's network.

use std::collections::BTreeSet;
use std::io;

use netlink_packet_core::{NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::RouteNetlinkMessage as Message;
use netlink_packet_route::link::{
    LinkAttribute, LinkExtentMask, LinkFlags, LinkMessage, LinkVfInfo, Prop, VfInfo, VfInfoMac,
};
use netlink_packet_route::route::{RouteAddress, RouteAttribute, RouteMessage, RouteType};
use netlink_sys::protocols::NETLINK_ROUTE;
use netlink_sys::{Socket, SocketAddr};

use crate::{Link, LinkChange, Route};

pub(super) fn link(name: &str) -> io::Result<Link> {
    let (mut request, mut link) = (named(name), Link::default());
    request
        .attributes
        .push(LinkAttribute::ExtMask(vec![LinkExtentMask::Vf, LinkExtentMask::SkipStats]));
    exchange(Message::GetLink(request), NLM_F_ACK, |reply| {
        let Message::NewLink(reply) = reply else { return };
        for attribute in reply.attributes {
            match attribute {
                LinkAttribute::MaxMtu(mtu) => link.max_mtu = Some(mtu).filter(|mtu| *mtu > 0),
                LinkAttribute::PermAddress(mac) => link.permanent_mac = mac.first_chunk().copied(),
                LinkAttribute::PropList(all) => {
                    link.alt_names.extend(all.into_iter().filter_map(|it| match it {
                        Prop::AltIfName(name) => Some(name),
                        _ => None,
                    }))
                }
                LinkAttribute::VfInfoList(all) => link.vf_macs.extend(
                    all.into_iter().flat_map(|vf| vf.0).filter_map(|it| match it {
                        VfInfo::Mac(info) => info.mac.first_chunk().copied(),
                        _ => None,
                    }),
                ),
                _ => {}
            }
        }
    })?;
    Ok(link)
}

pub(super) fn change(name: &str, change: LinkChange) -> io::Result<()> {
    let mut request = named(name);
    match change {
        LinkChange::Up => {
            (request.header.flags, request.header.change_mask) = (LinkFlags::Up, LinkFlags::Up)
        }
        LinkChange::Mtu(mtu) => request.attributes.push(LinkAttribute::Mtu(mtu)),
        LinkChange::VfMac(vf, mac) => {
            request.attributes.push(LinkAttribute::VfInfoList(vec![LinkVfInfo(vec![VfInfo::Mac(
                VfInfoMac::new(vf, &mac),
            )])]))
        }
    }
    exchange(Message::SetLink(request), NLM_F_ACK, drop)
}

pub(super) fn routes() -> io::Result<Vec<Route>> {
    let mut routes = BTreeSet::new();
    exchange(Message::GetRoute(RouteMessage::default()), NLM_F_DUMP, |reply| {
        let Message::NewRoute(RouteMessage { header, attributes, .. }) = reply else { return };
        // Every interface that is up has a link-local and a multicast route.
        let is_link_local = |it: &RouteAttribute| match it {
            RouteAttribute::Destination(RouteAddress::Inet6(to)) => {
                to.is_unicast_link_local() || to.is_multicast()
            }
            _ => false,
        };
        if header.kind != RouteType::Unicast || attributes.iter().any(is_link_local) {
            return;
        }
        let through = attributes.into_iter().flat_map(|attribute| match attribute {
            RouteAttribute::Oif(index) => vec![index],
            RouteAttribute::MultiPath(hops) => hops.iter().map(|hop| hop.interface_index).collect(),
            _ => Vec::new(),
        });
        routes.extend(through.map(|interface_index| Route {
            interface_index,
            is_default: header.destination_prefix_length == 0,
        }));
    })?;
    Ok(routes.into_iter().collect())
}

fn named(name: &str) -> LinkMessage {
    let mut message = LinkMessage::default();
    message.attributes.push(LinkAttribute::IfName(name.into()));
    message
}

/// Sends a request and passes every reply to `each`. Each request has its own socket, so that one
/// that hangs blocks no other.
fn exchange(request: Message, flags: u16, mut each: impl FnMut(Message)) -> io::Result<()> {
    let mut socket = Socket::new(NETLINK_ROUTE)?;
    socket.bind_auto()?;
    socket.connect(&SocketAddr::new(0, 0))?;
    let mut request = NetlinkMessage::from(request);
    request.header.flags = NLM_F_REQUEST | flags;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);
    socket.send(&bytes, 0)?;
    loop {
        let (bytes, _) = socket.recv_from_full()?;
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let reply = NetlinkMessage::<Message>::deserialize(rest).map_err(io::Error::other)?;
            rest = rest
                .get((reply.header.length as usize).next_multiple_of(4).max(4)..)
                .unwrap_or_default();
            match reply.payload {
                NetlinkPayload::InnerMessage(message) => each(message),
                NetlinkPayload::Error(error) if error.code.is_some() => return Err(error.to_io()),
                NetlinkPayload::Error(_) | NetlinkPayload::Done(_) => return Ok(()),
                _ => {}
            }
        }
    }
}
