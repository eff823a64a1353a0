clock: "2026-12-31T16:15:44Z"
hosts:
  nic-a:
    isUp: true
    mtu: 9000
    vfs: []
    files:
      /var/lib/nodeward/agent.json:
        failure: null
        offers: 1
        pfs:
          "0000:01:00.0":
            bootID: boot-0
            card: 8086:10c9 02:00:00:00:00:00
            isBuilding: true
            isExternal: false
            mtuBefore: 1500
            offered: []
        pluginHas: 010cf1acf5fea7d7
        reboot: null
        retry: ""
        spent: []
        version: 1
  nic-b:
    isUp: true
    mtu: 9000
    vfs:
    - - 9000
      - "52:54:00:00:00:01"
    - - 9000
      - "52:54:00:00:00:02"
    files:
      /run/nodeward/pcidp/config.json:
        resourceList:
        - excludeTopology: false
          resourceName: fast
          resourcePrefix: openshift.io
          selectors:
          - rootDevices:
            - 0000:01:00.0#0-1
      /var/lib/nodeward/agent.json:
        failure: null
        offers: 1
        pfs:
          "0000:01:00.0":
            bootID: boot-0
            card: 8086:10c9 02:00:00:00:00:00
            isBuilding: false
            isExternal: false
            mtuBefore: 1500
            offered:
            - deviceType: netdevice
              mtu: 9000
              policyName: fast
              resourceName: fast
              vfRange: 0-1
        pluginHas: 010cf1acf5fea7d7
        reboot: null
        retry: ""
        spent: []
        version: 1
