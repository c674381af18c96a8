# What each proxytype needs: `pip` into Salt's Python, and `pkg` by OS family.
postgres:
  pkg: {Debian: postgresql-client, RedHat: postgresql}
mysql:
  pip: ['pymysql>=1.2', saltext-mysql]
mssql:
  pip: [pymssql]
oracle:
  pip: [oracledb]
vsphere:
  pip: ['pyvmomi>=8']
