# Makes the guest a node. It imports /share/image.tar, and a sandbox image that is only busybox.
mkdir -p /sys/fs/cgroup /etc/cni/net.d /etc/containerd /var/log /tmp/pause/root/bin
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
modprobe overlay
hostname guest
echo '127.0.0.1 localhost guest' > /etc/hosts
echo 'root:x:0:0::/:/bin/sh' > /etc/passwd
touch /etc/resolv.conf
tr -d - < /proc/sys/kernel/random/uuid > /etc/machine-id

cat > /etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
disable_apparmor = true
END
containerd > /share/containerd.log 2>&1 &

cd /tmp/pause
cp /bin/busybox root/bin/sleep
ln -s sleep root/bin/sh
tar -cf layer.tar -C root bin
cat > config.json <<END
{"architecture": "amd64", "os": "linux", "config": {"Entrypoint": ["/bin/sleep", "999999"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -d' ' -f1)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]' > manifest.json
tar -cf image.tar manifest.json config.json layer.tar
until [ -S /run/containerd/containerd.sock ]; do sleep 0.3; done
for image in image.tar /share/image.tar; do ctr --namespace k8s.io images import $image; done

cat > /etc/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
END
kubelet --config=/etc/kubelet.yaml --kubeconfig=/share/kubeconfig --node-ip=10.0.2.15 > /share/kubelet.log 2>&1 &
