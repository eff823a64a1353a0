- name: ceph
  apiVersion: ceph.rook.io/v1
  resource: cephclusters
  namespace: rook-ceph
