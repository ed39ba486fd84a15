<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>reprise</groupId>
    <artifactId>peers</artifactId>
    <version>1</version>
  </parent>
  <artifactId>jet</artifactId>

  <dependencies>
    <dependency>
      <groupId>reprise</groupId>
      <artifactId>live</artifactId>
      <version>1</version>
    </dependency>
    <dependency>
      <groupId>com.hazelcast</groupId>
      <artifactId>hazelcast</artifactId>
      <version>5.7.0</version>
    </dependency>
  </dependencies>
</project>
