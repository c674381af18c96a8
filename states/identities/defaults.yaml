# What each proxytype needs: `pip` into Salt's Python, and `pkg` by OS family.
postgres:
  pkg: {Debian: postgresql-client, RedHat: postgresql}
mysql:
  pip: ['pymysql>=1.2', saltext-mysql]
mssql:
  pip: [pymssql]
oracle:
  pip: [oracledb]
aws:
  pip: [saltext-boto3]
gcp:
  pip: [google-auth]
nsx:
  pip: [saltext-vcf]
vrops:
  pip: [saltext-vcf]
vmc:
  pip: [saltext.vmware]
vsphere:
  pip: ['pyvmomi>=8']
