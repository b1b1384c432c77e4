<yandex>
  <profiles><default/><reading><readonly>1</readonly></reading></profiles>
  <quotas><default/></quotas>
  <users>
    <writer><password>the-password</password><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></writer>
    <reader><password>the-password</password><profile>reading</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></reader>
  </users>
</yandex>
