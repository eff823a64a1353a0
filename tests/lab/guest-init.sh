#!/bin/busybox sh
# The guest's first process. It runs each script that the lab leaves in /share/ask.
if [ "$1" != again ]; then
  # A container cannot pivot away from the initial root.
  /bin/busybox mkdir /real
  /bin/busybox mount -t tmpfs -o mode=755 root /real
  for each in /bin /init /lib* /usr; do [ ! -e "$each" ] || /bin/busybox cp -a "$each" /real; done
  exec /bin/busybox switch_root /real /init again
fi
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /tmp /run /share /srv /var/lib/nodeward
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t tmpfs run /run

# In this order, so that eth0 is the way out, and eth1 and eth2 have the VFs. The agent must load the VFs' driver.
for module in e1000 igb virtio_pci 9pnet_virtio 9p vfio_iommu_type1; do modprobe $module; done
mount -t 9p -o trans=virtio share /share
# These two outlast a reboot.
mount --bind /share/state /var/lib/nodeward
mount --bind /share/disk /srv
# The host's root, as an agent's pod has it.
mkdir /host
cp -al /bin /lib /host
for folder in proc run share sys var/lib/nodeward; do
  mkdir -p /host/$folder
  mount --bind /$folder /host/$folder
done
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2

while true; do
  if mv /share/ask /tmp/ask 2>/dev/null; then sh /tmp/ask; else sleep 0.3; fi
done
